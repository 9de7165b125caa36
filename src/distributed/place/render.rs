//! A placement as a table, as JSON and as a Graphviz drawing.
//!
//! Each function must be given the graph that the placement was made for.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use serde_json::{Map, Value, json};

use super::graph::Graph;
use super::options::Cost;
use super::solver::Placement;
use crate::column::text::printable;
use crate::output::units::{count, share};
use crate::output::view::summary::aligned;

/// The table begins with this many columns of text, which are aligned left.
const TEXT_COLUMNS: usize = 1;

/// From this ratio to the bound, a cost is given as a multiple, which reads better than 100% or more.
const MIN_RATIO_AS_MULTIPLE: f64 = 2.0;

/// Numbers that are written as counts, such as `5.2k`.
const COUNT_RANGE: Range<f64> = 1.0..1e15;
/// Numbers that are written with up to four decimals, which leaves at least two significant digits.
const DECIMAL_RANGE: Range<f64> = 0.001..1.0;

/// A row for each source and operator, and then a line on the cost.
pub fn table(graph: &Graph, placement: &Placement, cost: Cost) -> String {
    let header = ["source or operator", "host", "ratio", "sends"];
    let mut rows = vec![header.map(String::from).to_vec()];
    for source in &graph.sources {
        rows.push(vec![
            source.name.clone(),
            source.host.to_string(),
            String::new(),
            number(source.rate),
        ]);
    }
    for (index, operator) in graph.operators.iter().enumerate() {
        rows.push(vec![
            operator.name.clone(),
            placement.hosts[index].to_string(),
            number(operator.ratio),
            number(placement.rates[index]),
        ]);
    }
    format!(
        "{}\n\nThe sink is on host {}. {}.",
        aligned(&rows, TEXT_COLUMNS),
        graph.sink,
        cost_summary(placement, cost)
    )
}

/// An object with each operator's host by its name, and what is known of the cost.
pub fn json(graph: &Graph, placement: &Placement) -> Value {
    let mut hosts = Map::new();
    for (operator, &host) in graph.operators.iter().zip(&placement.hosts) {
        hosts.insert(operator.name.clone(), host.into());
    }
    json!({
        "cost": placement.cost,
        "hosts": hosts,
        "algorithm": placement.algorithm,
        "evaluations": placement.evaluations,
        "lower_bound": placement.lower_bound,
        "optimum": placement.is_bound_optimum.then_some(placement.lower_bound),
    })
}

/// A source or an operator in the drawing.
struct DotNode<'a> {
    /// Its identifier in the drawing. The plan's names are only labels, so that none can be taken for syntax.
    id: usize,
    name: &'a str,
    host: usize,
    /// What it sends, which labels the edges that leave it.
    rate: f64,
    /// Graphviz's name for its outline.
    shape: &'static str,
}

impl DotNode<'_> {
    /// The statement for an edge from this node to the one with the identifier `target`.
    fn edge_to(&self, target: &str) -> String {
        let label = dot_string(&number(self.rate));
        format!("  n{} -> {target} [label={label}];\n", self.id)
    }
}

/// A Graphviz drawing, with a box around each host's sources and operators.
pub fn dot(graph: &Graph, placement: &Placement, cost: Cost) -> String {
    let title = dot_string(&cost_summary(placement, cost));
    let mut text = format!("digraph placement {{\n  rankdir=LR;\n  label={title};\n");

    let nodes = dot_nodes(graph, placement);
    let mut statements_by_host: BTreeMap<usize, String> = BTreeMap::new();
    statements_by_host.insert(graph.sink, "    sink [shape=doublecircle];\n".into());
    for node in &nodes {
        let label = dot_string(node.name);
        let statement = format!("    n{} [label={label}, shape={}];\n", node.id, node.shape);
        *statements_by_host.entry(node.host).or_default() += &statement;
    }
    for (host, statements) in statements_by_host {
        text += &format!("  subgraph cluster_{host} {{\n    label=\"host {host}\";\n");
        text += &statements;
        text += "  }\n";
    }

    let nodes_by_name: HashMap<&str, &DotNode<'_>> =
        nodes.iter().map(|node| (node.name, node)).collect();
    let names_read: HashSet<&String> = graph
        .operators
        .iter()
        .flat_map(|operator| &operator.inputs)
        .collect();
    for operator in &graph.operators {
        let node = nodes_by_name[operator.name.as_str()];
        for input in &operator.inputs {
            text += &nodes_by_name[input.as_str()].edge_to(&format!("n{}", node.id));
        }
        if !names_read.contains(&operator.name) {
            text += &node.edge_to("sink");
        }
    }
    text + "}"
}

/// The sources, and then the operators.
fn dot_nodes<'a>(graph: &'a Graph, placement: &Placement) -> Vec<DotNode<'a>> {
    let mut nodes = Vec::new();
    for source in &graph.sources {
        nodes.push(DotNode {
            id: nodes.len(),
            name: &source.name,
            host: source.host,
            rate: source.rate,
            shape: "ellipse",
        });
    }
    for (index, operator) in graph.operators.iter().enumerate() {
        nodes.push(DotNode {
            id: nodes.len(),
            name: &operator.name,
            host: placement.hosts[index],
            rate: placement.rates[index],
            shape: "box",
        });
    }
    nodes
}

/// A quoted label. Graphviz reads escapes and HTML entities even inside the quotes.
fn dot_string(text: &str) -> String {
    let escaped = printable(text)
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('&', "&amp;");
    format!("\"{escaped}\"")
}

/// The cost, and how far it is from the optimum or the lower bound.
fn cost_summary(placement: &Placement, cost: Cost) -> String {
    let bound_name = if placement.is_bound_optimum {
        "the optimum"
    } else {
        "a lower bound"
    };
    let bound = number(placement.lower_bound);
    let ratio = placement.cost / placement.lower_bound;
    let distance = if placement.cost <= placement.lower_bound {
        "the optimum".into()
    } else if ratio < MIN_RATIO_AS_MULTIPLE {
        format!("{} above {bound_name} of {bound}", share(ratio - 1.0))
    } else if ratio.is_finite() {
        format!("{ratio:.2} times {bound_name} of {bound}")
    } else {
        format!("above {bound_name} of 0")
    };
    format!(
        "{} {} by {}: {distance}",
        cost.name(),
        number(placement.cost),
        placement.algorithm.name()
    )
}

/// A rate, ratio or cost in a few characters. Very large and very small ones are in scientific notation.
fn number(value: f64) -> String {
    if value == 0.0 || COUNT_RANGE.contains(&value) {
        count(value)
    } else if DECIMAL_RANGE.contains(&value) {
        let padded = format!("{value:.4}");
        padded.trim_end_matches('0').trim_end_matches('.').into()
    } else {
        format!("{value:.2e}")
    }
}
