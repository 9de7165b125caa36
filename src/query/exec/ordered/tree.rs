//! A tree of operators, and how one batch passes through it.

use super::operator::Operator;
use crate::column::time::{END, START};
use crate::error::Result;
use crate::query::exec::context::Context;
use crate::query::exec::emit::Emit;
use crate::query::exec::parallel::ParallelOutput;

/// The lag of an operator that waits for the end of the input.
const UNBOUNDED_LAG_NS: i64 = i64::MAX;

pub enum Node {
    /// The rows of the parallel stage's forwarded plan at this index.
    Passed(usize),
    Operator {
        operator: Box<dyn Operator>,
        inputs: Vec<Node>,
        /// How far behind the query's watermark the operator works.
        lag_ns: i64,
    },
}

impl Node {
    /// Runs the inputs, pushing their rows to the operator, and then advances it.
    pub fn run(
        &mut self,
        output: &mut ParallelOutput,
        watermark: i64,
        context: Context<'_>,
        emit: Emit<'_>,
    ) -> Result<()> {
        match self {
            Self::Passed(index) => output.drain(*index, emit),
            Self::Operator {
                operator,
                inputs,
                lag_ns,
            } => {
                for (index, input) in inputs.iter_mut().enumerate() {
                    input.run(output, watermark, context, &mut |table| {
                        if table.rows == 0 {
                            return Ok(());
                        }
                        (context.pause)();
                        operator.push(index, table, context, emit)
                    })?;
                }
                operator.advance(lagged(watermark, *lag_ns), context, emit)
            }
        }
    }

    /// With no more packets, no operator has anything to do until the query's watermark is above this.
    pub fn idle_until(&self) -> i64 {
        let Self::Operator {
            operator,
            inputs,
            lag_ns,
        } = self
        else {
            return END;
        };
        let own = operator.idle_until().saturating_add(*lag_ns);
        inputs.iter().map(Self::idle_until).fold(own, i64::min)
    }

    /// Whether it will give no more rows.
    pub fn is_satisfied(&self) -> bool {
        let Self::Operator {
            operator, inputs, ..
        } = self
        else {
            return false;
        };
        match (operator.is_satisfied(), &inputs[..]) {
            (Some(is_satisfied), _) => is_satisfied,
            (None, [input]) => input.is_satisfied(),
            (None, _) => false,
        }
    }

    /// Calls `visit` on every operator, each after its inputs.
    #[cfg(feature = "agents")]
    pub fn visit(&mut self, visit: &mut dyn FnMut(&mut dyn Operator) -> Result<()>) -> Result<()> {
        if let Self::Operator {
            operator, inputs, ..
        } = self
        {
            for input in inputs {
                input.visit(visit)?;
            }
            visit(operator.as_mut())?;
        }
        Ok(())
    }
}

fn lagged(watermark: i64, lag_ns: i64) -> i64 {
    if watermark == END {
        END
    } else if lag_ns == UNBOUNDED_LAG_NS {
        START
    } else {
        watermark.saturating_sub(lag_ns)
    }
}
