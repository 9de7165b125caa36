//! A plan as its JSON file gives it, and the checks that it makes sense.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// Finding the spanning forest takes time in the square of the number of operators.
const MAX_OPERATORS: usize = 10_000;
/// The limit on the inputs of all operators together. An evaluation may read them all.
const MAX_INPUTS: usize = 100_000;
/// The limit on operators times hosts. Several searches keep a number for each such pair.
const MAX_PAIRS: usize = 4_000_000;

/// Sources and the operators that read them. Every operator that nothing reads sends to the sink.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Graph {
    /// The host that receives the results.
    pub sink: usize,
    pub sources: Vec<Source>,
    /// In any order.
    pub operators: Vec<Operator>,
}

/// Where data enters the plan. It can't be moved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    /// No other source or operator may have the same one.
    pub name: String,
    /// Its row of the latency matrix.
    pub host: usize,
    /// What it sends to each reader, in any unit that all the sources share.
    pub rate: f64,
}

/// A step of the plan, which needs a host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operator {
    /// No other source or operator may have the same one.
    pub name: String,
    /// The names of the sources and operators that it reads.
    pub inputs: Vec<String>,
    /// Its output rate over the sum of its input rates.
    pub ratio: f64,
    /// The time that a row spends in it. Only ART-cost uses this.
    #[serde(default)]
    pub delay_ms: f64,
}

/// A graph's edges, by node number. The operators are the first nodes, and the sources follow. There is no cycle.
pub(super) struct Topology {
    /// For each operator, the nodes that it reads. There is at least one.
    pub inputs: Vec<Vec<usize>>,
    /// For each node, the operators that read it.
    pub readers: Vec<Vec<usize>>,
    /// The operators, each after its inputs.
    pub order: Vec<usize>,
}

impl Graph {
    /// Checks the graph for a network of `host_count` hosts, and resolves its names.
    pub(super) fn topology(&self, host_count: usize) -> Result<Topology> {
        self.check_size(host_count)?;
        self.check_values(host_count)?;
        let nodes = self.nodes_by_name()?;

        let mut inputs = vec![Vec::new(); self.operators.len()];
        let mut readers = vec![Vec::new(); nodes.len()];
        for (reader, operator) in self.operators.iter().enumerate() {
            let name = &operator.name;
            if operator.inputs.is_empty() {
                return Err(Error::failure(format!("operator {name:?} has no input")));
            }
            for input in &operator.inputs {
                let Some(&node) = nodes.get(input.as_str()) else {
                    return Err(Error::failure(format!(
                        "operator {name:?} reads {input:?}, which is no source or operator"
                    )));
                };
                inputs[reader].push(node);
                readers[node].push(reader);
            }
        }

        let order = self.topological_order(&inputs, &readers)?;
        Ok(Topology {
            inputs,
            readers,
            order,
        })
    }

    fn check_size(&self, host_count: usize) -> Result<()> {
        let operator_count = self.operators.len();
        if operator_count == 0 {
            return Err(Error::failure("the plan has no operator"));
        }
        let max_operators = MAX_OPERATORS.min(MAX_PAIRS / host_count);
        if operator_count > max_operators {
            return Err(Error::failure(format!(
                "the plan has {operator_count} operators, \
                 and the limit on {host_count} hosts is {max_operators}"
            )));
        }
        let input_counts = self.operators.iter().map(|operator| operator.inputs.len());
        let input_count: usize = input_counts.sum();
        if input_count > MAX_INPUTS {
            return Err(Error::failure(format!(
                "the operators have {input_count} inputs, and the limit is {MAX_INPUTS}"
            )));
        }
        Ok(())
    }

    fn check_values(&self, host_count: usize) -> Result<()> {
        check_host("the sink", self.sink, host_count)?;
        for source in &self.sources {
            let subject = format!("source {:?}", source.name);
            check_host(&subject, source.host, host_count)?;
            check_amount(&source.name, "rate", source.rate)?;
        }
        for operator in &self.operators {
            check_amount(&operator.name, "ratio", operator.ratio)?;
            check_amount(&operator.name, "delay_ms", operator.delay_ms)?;
        }
        Ok(())
    }

    /// Numbers the operators and then the sources.
    fn nodes_by_name(&self) -> Result<HashMap<&str, usize>> {
        let operator_names = self.operators.iter().map(|operator| &operator.name);
        let source_names = self.sources.iter().map(|source| &source.name);
        let mut nodes = HashMap::new();
        for (node, name) in operator_names.chain(source_names).enumerate() {
            if nodes.insert(name.as_str(), node).is_some() {
                return Err(Error::failure(format!(
                    "the name {name:?} is used twice in the plan"
                )));
            }
        }
        Ok(nodes)
    }

    /// The operators, each after its inputs, by Kahn's algorithm.
    fn topological_order(
        &self,
        inputs: &[Vec<usize>],
        readers: &[Vec<usize>],
    ) -> Result<Vec<usize>> {
        let mut unvisited_inputs: Vec<usize> = inputs.iter().map(Vec::len).collect();
        let sources = self.operators.len()..readers.len();
        let mut ready: Vec<usize> = sources.collect();
        let mut order = Vec::new();
        while let Some(node) = ready.pop() {
            for &reader in &readers[node] {
                unvisited_inputs[reader] -= 1;
                if unvisited_inputs[reader] == 0 {
                    ready.push(reader);
                    order.push(reader);
                }
            }
        }
        if order.len() < self.operators.len() {
            let names: Vec<String> = find_cycle(inputs, &unvisited_inputs)
                .into_iter()
                .map(|operator| format!("{:?}", self.operators[operator].name))
                .collect();
            return Err(Error::failure(format!(
                "the plan has a cycle: {}",
                names.join(" reads ")
            )));
        }
        Ok(order)
    }
}

fn check_host(subject: &str, host: usize, host_count: usize) -> Result<()> {
    if host >= host_count {
        return Err(Error::failure(format!(
            "{subject} is on host {host}, but the matrix has only hosts 0 to {}",
            host_count - 1
        )));
    }
    Ok(())
}

fn check_amount(owner: &str, key: &str, value: f64) -> Result<()> {
    if !(0.0..f64::INFINITY).contains(&value) {
        return Err(Error::failure(format!(
            "the {key} of {owner:?} is {value}; it can't be negative or infinite"
        )));
    }
    Ok(())
}

/// A cycle of operators in which each reads the next, with the first repeated at the end.
///
/// An operator that the topological sort left out reads another that it left out. So a walk along such inputs must
/// come back to an operator that it has passed.
fn find_cycle(inputs: &[Vec<usize>], unvisited_inputs: &[usize]) -> Vec<usize> {
    let is_left_out = |&node: &usize| node < inputs.len() && unvisited_inputs[node] > 0;
    let mut path = Vec::new();
    let mut next = (0..inputs.len()).find(is_left_out);
    loop {
        let operator = next.expect("the sort left out an operator, and so one of its inputs");
        let earlier_visit = path.iter().position(|&visited| visited == operator);
        path.push(operator);
        if let Some(start) = earlier_visit {
            return path.split_off(start);
        }
        next = inputs[operator].iter().copied().find(is_left_out);
    }
}
