//! Puts a plan's operators on hosts. It knows nothing of packets, SQL or threads.
//!
//! The costs and the searches `central`, `swarm`, `genetic` and `bees` come from a paper on an agent-based stream
//! system that distributes queries by honey-bee mating. Here it is called "the paper". Both costs are a weighted sum
//! of latencies over the plan's edges, so a tree has an exact answer, and any plan has a lower bound.
//!
//! A file imports only from files that come before it in this list:
//!
//! 1. The inputs: `options`, `graph`, `latencies`, and `matrix_cell` and `matrix_file`, which read the latencies.
//! 2. What every search uses: `problem`, `candidate` and `budget`.
//! 3. The searches: `exact`, `local_search`, `prices`, `bees`, `genetic` and `swarm`.
//! 4. `solver`, which chooses among the searches, and `render`, which prints its answer.
//! 5. `paper`, which repeats the paper's experiments, and `paper_report`, which prints them.

mod bees;
mod budget;
mod candidate;
mod exact;
mod genetic;
mod graph;
mod latencies;
mod local_search;
mod matrix_cell;
mod matrix_file;
mod options;
pub mod paper;
pub mod paper_report;
mod prices;
mod problem;
pub mod render;
mod solver;
mod swarm;

pub use self::graph::{Graph, Operator, Source};
pub use self::latencies::LatencyMatrix;
#[cfg(feature = "agents")]
pub use self::latencies::LatencyMatrix as Latencies;
pub use self::matrix_file::read_matrix;
pub use self::options::{Algorithm, Cost, Search};
pub use self::solver::place;
