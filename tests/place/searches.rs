//! Every search against brute force, on random plans and asymmetric matrices.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::{Value, json};

use crate::{answer, assert_has, place};

const HOSTS: usize = 4;
const OPERATORS: usize = 5;
const SOURCES: usize = 3;

/// Nodes are the sources and then the operators, and each reads only earlier ones. The sink is host 0.
struct Case {
    ms: Vec<Vec<f64>>,
    taps: Vec<usize>,
    inputs: Vec<Vec<usize>>,
    /// A source's rate, or an operator's ratio.
    amounts: Vec<f64>,
    delays: Vec<f64>,
}

impl Case {
    fn new(seed: u64, is_tree: bool) -> Self {
        let dice = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut inputs = vec![Vec::new(); SOURCES + OPERATORS];
        for node in 0..inputs.len() - 1 {
            for _ in 0..if is_tree { 1 } else { 2 } {
                inputs[dice.random_range(SOURCES.max(node + 1)..SOURCES + OPERATORS)].push(node);
            }
        }
        inputs[SOURCES..]
            .iter_mut()
            .filter(|read| read.is_empty())
            .for_each(|read| read.push(0));
        let mut numbers = |count, most| {
            Vec::from_iter((0..count).map(|_| f64::from(dice.random_range(1..most)) / 8.0))
        };
        let mut ms = Vec::from_iter((0..HOSTS).map(|_| numbers(HOSTS, 800)));
        (0..HOSTS).for_each(|host| ms[host][host] = 0.0);
        let (amounts, delays) = (numbers(inputs.len(), 12), numbers(inputs.len(), 40));
        Self {
            ms,
            taps: (0..SOURCES).map(|_| dice.random_range(0..HOSTS)).collect(),
            inputs,
            amounts,
            delays,
        }
    }

    fn matrix(&self) -> String {
        self.ms
            .iter()
            .map(|row| Vec::from_iter(row.iter().map(f64::to_string)).join(",") + "\n")
            .collect()
    }

    fn plan(&self) -> Value {
        let source = |at: usize| json!({"name": at.to_string(), "host": self.taps[at], "rate": self.amounts[at]});
        let operator = |at: usize| {
            let inputs = Vec::from_iter(self.inputs[at].iter().map(usize::to_string));
            json!({"name": at.to_string(), "inputs": inputs, "ratio": self.amounts[at], "delay_ms": self.delays[at]})
        };
        let operators = Vec::from_iter((SOURCES..self.inputs.len()).rev().map(operator));
        json!({"sink": 0, "sources": Vec::from_iter((0..SOURCES).map(source)), "operators": operators})
    }

    fn readers(&self, node: usize) -> Vec<usize> {
        let reads = |reader: usize| {
            self.inputs[reader]
                .iter()
                .filter(move |&&input| input == node)
                .map(move |_| reader)
        };
        (0..self.inputs.len()).flat_map(reads).collect()
    }

    fn rate(&self, node: usize) -> f64 {
        self.amounts[node]
            * if node < SOURCES {
                1.0
            } else {
                self.inputs[node].iter().map(|&at| self.rate(at)).sum()
            }
    }

    fn chain(&self, node: usize) -> f64 {
        let longest = self.inputs[node]
            .iter()
            .map(|&input| self.chain(input))
            .fold(0.0, f64::max);
        if node < SOURCES {
            0.0
        } else {
            self.delays[node] + longest
        }
    }

    /// The mean delay from a node's output to the sink.
    fn onward(&self, node: usize, hosts: &[usize]) -> f64 {
        let readers = self.readers(node);
        let via = |&at: &usize| {
            self.ms[hosts[node]][hosts[at]] + self.delays[at] + self.onward(at, hosts)
        };
        if readers.is_empty() {
            self.ms[hosts[node]][0]
        } else {
            readers.iter().map(via).sum::<f64>() / readers.len() as f64
        }
    }

    fn cost(&self, name: &str, placed: &[usize]) -> f64 {
        let (hosts, root) = ([&self.taps, placed].concat(), self.inputs.len() - 1);
        if name == "art" {
            return (0..SOURCES)
                .map(|source| self.onward(source, &hosts))
                .sum::<f64>()
                / SOURCES as f64
                / self.chain(root);
        }
        let edges = (0..=root).flat_map(|to| self.inputs[to].iter().map(move |&from| (from, to)));
        let inner: f64 = edges
            .map(|(from, to)| self.rate(from) * self.ms[hosts[from]][hosts[to]])
            .sum();
        inner + self.rate(root) * self.ms[hosts[root]][0]
    }

    fn optimum(&self, name: &str, capacity: usize) -> f64 {
        let digits = |code: usize| {
            Vec::from_iter((0..OPERATORS as u32).map(|at| code / HOSTS.pow(at) % HOSTS))
        };
        let all = (0..HOSTS.pow(OPERATORS as u32))
            .map(digits)
            .filter(|hosts| fits(hosts, capacity));
        all.map(|hosts| self.cost(name, &hosts))
            .fold(f64::INFINITY, f64::min)
    }

    /// The cost of a search's answer over the optimum, once all that the answer says has been checked.
    fn score(&self, algorithm: &str, name: &str, capacity: usize, evaluations: &str) -> f64 {
        let most = capacity.to_string();
        let flags = [
            "--algorithm",
            algorithm,
            "--cost",
            name,
            "--capacity",
            &most,
            "--evaluations",
            evaluations,
        ];
        let answer = answer(self.matrix(), &self.plan(), &flags);
        let host = |at: usize| answer["hosts"][at.to_string()].as_u64().unwrap() as usize;
        let hosts = Vec::from_iter((SOURCES..self.inputs.len()).map(host));
        let (cost, optimum) = (
            answer["cost"].as_f64().unwrap(),
            self.optimum(name, capacity),
        );
        assert!(
            fits(&hosts, capacity) && is_close(cost, self.cost(name, &hosts)),
            "{flags:?} {answer}"
        );
        assert!(
            answer["lower_bound"].as_f64().unwrap() <= optimum + 1e-6,
            "{flags:?} {answer}"
        );
        assert!(
            answer["optimum"]
                .as_f64()
                .is_none_or(|told| is_close(told, optimum)),
            "{flags:?} {answer}"
        );
        if is_close(cost, optimum) {
            1.0
        } else {
            cost / optimum
        }
    }
}

fn fits(hosts: &[usize], capacity: usize) -> bool {
    (0..HOSTS).all(|host| hosts.iter().filter(|&&at| at == host).count() <= capacity)
}

fn is_close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-8 * a.max(b)
}

#[test]
fn exact_matches_brute_force() {
    for (seed, name) in (0..40).zip(["net", "art"].into_iter().cycle()) {
        assert_eq!(
            Case::new(seed, true).score("exact", name, OPERATORS, "1"),
            1.0,
            "seed {seed}"
        );
    }
}

#[test]
fn auto_matches_brute_force_with_forks_and_capacities() {
    for (seed, name) in (0..24).zip(["net", "net", "art"].into_iter().cycle()) {
        let capacity = [2, OPERATORS][seed as usize / 2 % 2];
        assert_eq!(
            Case::new(seed, seed % 2 == 0).score("auto", name, capacity, "20k"),
            1.0,
            "seed {seed}"
        );
    }
}

#[test]
fn each_search_keeps_to_the_capacity_and_gains_from_its_budget() {
    for algorithm in ["swarm", "genetic", "bees", "bees-local"] {
        let total = |evaluations| {
            (0..4).map(move |seed| Case::new(seed, false).score(algorithm, "net", 2, evaluations))
        };
        let [first, last] = ["1", "3k"].map(|evaluations| total(evaluations).sum::<f64>() / 4.0);
        assert!(
            last < first / 2.0,
            "{algorithm} went from {first} to {last}"
        );
    }
}

#[test]
fn exact_refuses_branches_that_meet_again() {
    let case = Case::new(1, false);
    let ran = place(case.matrix(), &case.plan(), &["--algorithm", "exact"]);
    assert_has(&ran.stderr, "the plan is no tree");
    assert_eq!(ran.status, 2);
}
