//! Sinks that give nothing more once the user has asked to stop, since the rows of half an input are not the answer.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::interface::{Sink, Sinks};
use crate::column::Table;
use crate::memory::Account;

pub fn until_stopped(mut sinks: Sinks, is_stopping: Arc<AtomicBool>) -> Sinks {
    Box::new(move |query| {
        Ok(Box::new(Stoppable {
            inner: sinks(query)?,
            is_stopping: is_stopping.clone(),
        }))
    })
}

struct Stoppable {
    inner: Box<dyn Sink>,
    is_stopping: Arc<AtomicBool>,
}

impl Stoppable {
    fn unless_stopped(
        &mut self,
        act: impl FnOnce(&mut dyn Sink) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.is_stopping.load(Relaxed) {
            Ok(())
        } else {
            act(self.inner.as_mut())
        }
    }
}

impl Sink for Stoppable {
    fn charge_to(&mut self, memory: &Account) {
        self.inner.charge_to(memory);
    }

    fn write(&mut self, rows: &Table) -> io::Result<()> {
        self.unless_stopped(|sink| sink.write(rows))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unless_stopped(|sink| sink.flush())
    }

    fn finish(&mut self) -> io::Result<()> {
        self.unless_stopped(|sink| sink.finish())
    }

    fn place(&self) -> &str {
        self.inner.place()
    }
}
