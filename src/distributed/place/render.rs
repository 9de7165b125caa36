//! A placement as a table, as JSON and as a Graphviz drawing.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::{Cost, Graph, Placement};
use crate::column::text::printable;
use crate::output::view::summary::aligned;
use crate::output::view::units::{count, share};

/// The cost, and how far it is from the best that there can be.
fn verdict(placement: &Placement, cost: Cost) -> String {
    let floor = if placement.is_bound_optimum {
        "the optimum"
    } else {
        "a lower bound"
    };
    let distance = match placement.cost / placement.bound {
        _ if placement.cost <= placement.bound => "the optimum".into(),
        ratio if ratio < 2.0 => format!(
            "{} above {floor} of {}",
            share(ratio - 1.0),
            number(placement.bound)
        ),
        ratio if ratio.is_finite() => {
            format!("{ratio:.2} times {floor} of {}", number(placement.bound))
        }
        _ => format!("above {floor} of 0"),
    };
    format!(
        "{} {} by {}: {distance}",
        cost.name(),
        number(placement.cost),
        placement.algorithm.name()
    )
}

fn number(value: f64) -> String {
    match value {
        0.0 | 1.0..1e15 => count(value),
        0.001..1.0 => format!("{value:.4}")
            .trim_end_matches('0')
            .trim_end_matches('.')
            .into(),
        _ => format!("{value:.2e}"),
    }
}

pub fn table(graph: &Graph, placement: &Placement, cost: Cost) -> String {
    let sources = graph.sources.iter().map(|source| {
        [
            source.name.clone(),
            source.host.to_string(),
            "".into(),
            number(source.rate),
        ]
    });
    let operators = graph
        .operators
        .iter()
        .zip(&placement.hosts)
        .zip(&placement.rates);
    let operators = operators.map(|((operator, host), &rate)| {
        [
            operator.name.clone(),
            host.to_string(),
            number(operator.ratio),
            number(rate),
        ]
    });
    let header = ["source or operator", "host", "ratio", "sends"].map(String::from);
    let rows = Vec::from_iter(
        [header]
            .into_iter()
            .chain(sources)
            .chain(operators)
            .map(Vec::from),
    );
    format!(
        "{}\n\nThe sink is on host {}. {}.",
        aligned(&rows, 1),
        graph.sink,
        verdict(placement, cost)
    )
}

pub fn json(graph: &Graph, placement: &Placement) -> Value {
    let hosts = graph
        .operators
        .iter()
        .zip(&placement.hosts)
        .map(|(operator, &host)| (operator.name.clone(), host.into()));
    json!({
        "cost": placement.cost,
        "hosts": Map::from_iter(hosts),
        "algorithm": placement.algorithm,
        "evaluations": placement.evaluations,
        "lower_bound": placement.bound,
        "optimum": placement.is_bound_optimum.then_some(placement.bound),
    })
}

/// One box for each host. Nodes go by number, so a name is never more than a label.
pub fn dot(graph: &Graph, placement: &Placement, cost: Cost) -> String {
    // Graphviz reads escapes and HTML entities even in a quoted label.
    let quoted = |text: &str| {
        format!(
            "\"{}\"",
            printable(text)
                .replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('&', "&amp;")
        )
    };
    let sources = graph
        .sources
        .iter()
        .map(|source| (&source.name, source.host, source.rate, "ellipse"));
    let operators = graph
        .operators
        .iter()
        .zip(&placement.hosts)
        .zip(&placement.rates);
    let operators = operators.map(|((operator, &host), &rate)| (&operator.name, host, rate, "box"));
    let mut hosts = BTreeMap::from([(graph.sink, "    sink [shape=doublecircle];\n".to_owned())]);
    let mut nodes = HashMap::new();
    for (node, (name, host, rate, shape)) in sources.chain(operators).enumerate() {
        *hosts.entry(host).or_default() +=
            &format!("    n{node} [label={}, shape={shape}];\n", quoted(name));
        nodes.insert(name, (node, quoted(&number(rate))));
    }
    let mut text = format!(
        "digraph placement {{\n  rankdir=LR;\n  label={};\n",
        quoted(&verdict(placement, cost))
    );
    for (host, members) in hosts {
        text +=
            &format!("  subgraph cluster_{host} {{\n    label=\"host {host}\";\n{members}  }}\n");
    }
    let read: HashSet<_> = graph
        .operators
        .iter()
        .flat_map(|operator| &operator.inputs)
        .collect();
    for operator in &graph.operators {
        let (node, rate) = &nodes[&operator.name];
        for (input, rate) in operator.inputs.iter().map(|input| &nodes[input]) {
            text += &format!("  n{input} -> n{node} [label={rate}];\n");
        }
        if !read.contains(&operator.name) {
            text += &format!("  n{node} -> sink [label={rate}];\n");
        }
    }
    text + "}"
}
