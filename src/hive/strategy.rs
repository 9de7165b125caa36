//! The ways to choose the next source, where sources link to others: the paper's, and two baselines with no bees.

// The variants' doc comments are the help text of `--strategy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Strategy {
    /// `combined`, with link text as a hint
    Hinted,
    /// The paper's best: `good` and `weighted` together
    Combined,
    /// Bees are sent only to pages that were read
    Basic,
    /// Bees are sent to any known link
    All,
    /// Bees are also sent to the links of good pages
    Good,
    /// As `all`, but not beyond three poor pages in a row
    Leaving,
    /// As `basic`, but more often to better pages
    Weighted,
    /// As `basic`, but a bee flies on from three poor pages before it gives up
    Energy,
    /// No bees: links in the order found
    BreadthFirst,
    /// No bees: always the most promising link, with link text as a hint
    BestFirst,
}
