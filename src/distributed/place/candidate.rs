//! A host for each operator, with a cost that is kept up as operators move: a move reads only its operator's edges.

use rand::RngExt;

use super::Dice;
use super::problem::{Edge, Problem};

#[derive(Clone)]
pub struct Layout {
    pub hosts: Vec<usize>,
    pub cost: f64,
}

impl Problem<'_> {
    pub fn layout(&self, hosts: Vec<usize>) -> Layout {
        let of = |(edges, &host): (&Vec<Edge>, &usize)| {
            let once = edges
                .iter()
                .filter(|edge| edge.is_outgoing || edge.neighbour().is_none());
            once.map(|edge| self.edge_cost(edge, &hosts, host))
                .sum::<f64>()
        };
        Layout {
            cost: self.constant + self.edges.iter().zip(&hosts).map(of).sum::<f64>(),
            hosts,
        }
    }

    fn edge_cost(&self, edge: &Edge, hosts: &[usize], host: usize) -> f64 {
        edge.weight * edge.latencies(self.latencies, edge.peer_host(hosts))[host]
    }

    pub fn shift(&self, layout: &mut Layout, operator: usize, host: usize) {
        let old = layout.hosts[operator];
        if old != host {
            let change = |edge| {
                self.edge_cost(edge, &layout.hosts, host) - self.edge_cost(edge, &layout.hosts, old)
            };
            layout.cost += self.edges[operator].iter().map(change).sum::<f64>();
            layout.hosts[operator] = host;
        }
    }

    pub fn swap(&self, layout: &mut Layout, one: usize, other: usize) {
        let host = layout.hosts[one];
        self.shift(layout, one, layout.hosts[other]);
        self.shift(layout, other, host);
    }

    /// Adds to `costs` what an edge would cost with its operator on each host, and its peer on `host`.
    pub fn add_edge(&self, edge: &Edge, host: usize, costs: &mut [f64]) {
        costs
            .iter_mut()
            .zip(edge.latencies(self.latencies, host))
            .for_each(|(cost, ms)| *cost += edge.weight * ms);
    }

    /// How many operators each host holds.
    pub fn loads(&self, hosts: &[usize]) -> Vec<usize> {
        let mut loads = vec![0; self.hosts()];
        hosts.iter().for_each(|&host| loads[host] += 1);
        loads
    }

    pub fn fits(&self, hosts: &[usize]) -> bool {
        self.capacity >= self.operators()
            || self.loads(hosts).iter().all(|&load| load <= self.capacity)
    }

    /// Sends what a host has no room for to a random one that has. The paper has no capacities.
    pub fn spill(&self, layout: &mut Layout, dice: &mut Dice) {
        if self.fits(&layout.hosts) {
            return;
        }
        let mut loads = self.loads(&layout.hosts);
        let mut open =
            Vec::from_iter((0..self.hosts()).filter(|&host| loads[host] < self.capacity));
        let first = dice.random_range(0..self.operators());
        for operator in (first..self.operators()).chain(0..first) {
            if loads[layout.hosts[operator]] > self.capacity {
                let at = dice.random_range(0..open.len());
                loads[layout.hosts[operator]] -= 1;
                loads[open[at]] += 1;
                self.shift(layout, operator, open[at]);
                if loads[open[at]] == self.capacity {
                    open.swap_remove(at);
                }
            }
        }
    }

    pub fn random(&self, dice: &mut Dice) -> Layout {
        let mut layout = self.layout(
            (0..self.operators())
                .map(|_| dice.random_range(0..self.hosts()))
                .collect(),
        );
        self.spill(&mut layout, dice);
        layout
    }

    /// A child of `parent` that takes each gene from `other` with probability `share`.
    pub fn cross(&self, parent: &Layout, other: &Layout, share: f64, dice: &mut Dice) -> Layout {
        let mut child = parent.clone();
        for (operator, (&own, &host)) in parent.hosts.iter().zip(&other.hosts).enumerate() {
            if own != host && dice.random_bool(share) {
                self.shift(&mut child, operator, host);
            }
        }
        child
    }
}

/// The place of the first of the least.
pub fn cheapest(costs: impl IntoIterator<Item = f64>) -> usize {
    costs
        .into_iter()
        .enumerate()
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .expect("there is a host, and a layout")
        .0
}
