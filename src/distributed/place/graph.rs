//! A plan as its JSON file gives it, and the checks that it makes sense.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const MAX_OPERATORS: usize = 10_000;
const MAX_EDGES: usize = 100_000;
/// Several searches keep a number for each operator and host.
const MAX_PAIRS: usize = 4_000_000;

/// Every operator that nothing reads sends to the sink.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Graph {
    pub sink: usize,
    pub sources: Vec<Source>,
    pub operators: Vec<Operator>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub name: String,
    pub host: usize,
    pub rate: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operator {
    pub name: String,
    pub inputs: Vec<String>,
    /// Its output rate over the sum of its input rates.
    pub ratio: f64,
    #[serde(default)]
    pub delay_ms: f64,
}

/// A checked graph by numbers. Its nodes are the operators, and then the sources.
pub(super) struct Wiring {
    /// For each operator.
    pub inputs: Vec<Vec<usize>>,
    /// For each node.
    pub readers: Vec<Vec<usize>>,
    /// The operators, each after its inputs.
    pub order: Vec<usize>,
}

fn require(holds: bool, message: impl FnOnce() -> String) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::failure(message()))
    }
}

impl Graph {
    pub(super) fn wiring(&self, hosts: usize) -> Result<Wiring> {
        self.check_numbers(hosts)?;
        let names = self.operators.iter().map(|operator| &operator.name);
        let mut nodes = HashMap::new();
        for (node, name) in names
            .chain(self.sources.iter().map(|source| &source.name))
            .enumerate()
        {
            require(nodes.insert(name, node).is_none(), || {
                format!("the name {name:?} is used twice in the plan")
            })?;
        }
        let (mut inputs, mut readers) = (
            vec![Vec::new(); self.operators.len()],
            vec![Vec::new(); nodes.len()],
        );
        for (
            at,
            Operator {
                name,
                inputs: wanted,
                ..
            },
        ) in self.operators.iter().enumerate()
        {
            require(!wanted.is_empty(), || {
                format!("operator {name:?} has no input")
            })?;
            for input in wanted {
                let unknown =
                    || format!("operator {name:?} reads {input:?}, which is no source or operator");
                let node = *nodes.get(input).ok_or_else(|| Error::failure(unknown()))?;
                inputs[at].push(node);
                readers[node].push(at);
            }
        }

        let mut awaited = Vec::from_iter(inputs.iter().map(Vec::len));
        let (mut ready, mut order) = (Vec::from_iter(inputs.len()..readers.len()), Vec::new());
        while let Some(node) = ready.pop() {
            for &reader in &readers[node] {
                awaited[reader] -= 1;
                if awaited[reader] == 0 {
                    ready.push(reader);
                    order.push(reader);
                }
            }
        }
        require(order.len() == inputs.len(), || {
            format!("the plan has a cycle: {}", self.cycle(&inputs, &awaited))
        })?;
        Ok(Wiring {
            inputs,
            readers,
            order,
        })
    }

    fn check_numbers(&self, hosts: usize) -> Result<()> {
        let (operators, most) = (self.operators.len(), MAX_OPERATORS.min(MAX_PAIRS / hosts));
        require(operators > 0, || "the plan has no operator".into())?;
        require(operators <= most, || {
            format!("the plan has {operators} operators, and the limit on {hosts} hosts is {most}")
        })?;
        let edges: usize = self
            .operators
            .iter()
            .map(|operator| operator.inputs.len())
            .sum();
        require(edges <= MAX_EDGES, || {
            format!("the operators have {edges} inputs, and the limit is {MAX_EDGES}")
        })?;
        let beyond = |host| {
            format!(
                "is on host {host}, but the matrix has only hosts 0 to {}",
                hosts - 1
            )
        };
        require(self.sink < hosts, || {
            format!("the sink {}", beyond(self.sink))
        })?;
        let amount = |name: &str, what: &str, value: f64| {
            require((0.0..f64::INFINITY).contains(&value), || {
                format!("the {what} of {name:?} is {value}; it can't be negative or infinite")
            })
        };
        for Source { name, host, rate } in &self.sources {
            require(*host < hosts, || {
                format!("source {name:?} {}", beyond(*host))
            })?;
            amount(name, "rate", *rate)?;
        }
        self.operators.iter().try_for_each(
            |Operator {
                 name,
                 ratio,
                 delay_ms,
                 ..
             }| {
                amount(name, "ratio", *ratio).and(amount(name, "delay_ms", *delay_ms))
            },
        )
    }

    /// An operator that still awaits an input reads another such, so going back from one must come round.
    fn cycle(&self, inputs: &[Vec<usize>], awaited: &[usize]) -> String {
        let is_stuck = |node: &usize| awaited.get(*node).is_some_and(|&count| count > 0);
        let (mut path, mut next) = (Vec::new(), (0..inputs.len()).find(is_stuck));
        while let Some(node) = next.filter(|node| !path.contains(node)) {
            path.push(node);
            next = inputs[node].iter().copied().find(is_stuck);
        }
        let round = path
            .into_iter()
            .skip_while(|&node| Some(node) != next)
            .chain(next);
        Vec::from_iter(round.map(|node| format!("{:?}", self.operators[node].name))).join(" reads ")
    }
}
