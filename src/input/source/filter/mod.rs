//! `--filter`: a tcpdump expression, which the system's libpcap compiles.
//!
//! For files and pipes libpcap also runs it, here. For an interface the kernel does, as `live/kernel_filter` describes.

mod libpcap;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

#[cfg(target_os = "linux")]
pub(super) use self::libpcap::{Handle, Instruction};

use self::libpcap::{Api, Program};
use super::capture::Framed;
use crate::column::text::printable;
use crate::error::{Error, Result};
use crate::input::packet::ETHERNET;

pub struct Filter {
    expression: String,
    /// Those that have been compiled so far. Compiling may look up names, so it is done only once.
    programs: Mutex<HashMap<FileKind, Compiled>>,
}

/// A program, or libpcap's reason for refusing it.
type Compiled = Result<Arc<Program>, String>;

/// What a program for files depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FileKind {
    link: u16,
    is_big_endian: bool,
}

fn api() -> Result<&'static Api> {
    libpcap::api().ok_or_else(|| {
        Error::failure(
            "--filter needs libpcap, which can't be loaded; install it, \
             as with `apt install libpcap0.8` or `dnf install libpcap`, or filter with WHERE",
        )
    })
}

impl Filter {
    /// Nothing is loaded or checked until an input is opened.
    pub fn new(expression: String) -> Self {
        Self {
            expression,
            programs: Mutex::default(),
        }
    }

    pub fn expression(&self) -> &str {
        &self.expression
    }

    /// The error for an expression that libpcap refuses, for this reason.
    pub(super) fn refusal(&self, reason: &str) -> Error {
        Error::usage(format!(
            "--filter '{}': {}; `man pcap-filter` describes filters",
            printable(&self.expression),
            printable(reason)
        ))
    }

    /// Fails if there is no libpcap, or if the expression is wrong for every link type.
    pub(super) fn check_syntax(&self) -> Result<()> {
        match self.compile(ETHERNET, false)? {
            Err(reason) if reason.contains("syntax error") => Err(self.refusal(&reason)),
            _ => Ok(()),
        }
    }

    /// Fails if the expression doesn't suit the first link type that these bytes declare.
    pub(super) fn check_link(&self, framed: &Framed) -> Result<()> {
        let first_record = framed.records.first().map(|record| record.link.number);
        if let Some(link) = first_record.or(framed.links.first().copied()) {
            self.program(link, framed.is_big_endian)?;
        }
        Ok(())
    }

    fn program(&self, link: u16, is_big_endian: bool) -> Result<Arc<Program>> {
        self.compile(link, is_big_endian)?
            .map_err(|reason| self.refusal(&reason))
    }

    fn compile(&self, link: u16, is_big_endian: bool) -> Result<Compiled> {
        let kind = FileKind {
            link,
            is_big_endian,
        };
        let mut programs = self.programs.lock();
        if let Some(compiled) = programs.get(&kind) {
            return Ok(compiled.clone());
        }
        let compiled = api()?.compile_for_file(&self.expression, link, is_big_endian);
        Ok(programs
            .entry(kind)
            .or_insert(compiled.map(Arc::new))
            .clone())
    }

    /// Removes the records that it rejects. `bytes` are those that were framed.
    pub(super) fn apply(&self, framed: &mut Framed, bytes: &[u8]) -> Result<()> {
        let mut drop_rows = framed.drops.iter_mut().map(|(row, _)| row).peekable();
        let mut row = 0;
        let mut kept = 0;
        while let Some(link) = framed.records.get(row).map(|record| record.link.number) {
            let program = self.program(link, framed.is_big_endian)?;
            while let Some(&record) = framed.records.get(row)
                && record.link.number == link
            {
                while let Some(drop_row) = drop_rows.next_if(|drop_row| **drop_row == row) {
                    *drop_row = kept;
                }
                if program.accepts(record.frame(bytes), record.wire_len) {
                    framed.records[kept] = record;
                    framed.times[kept] = framed.times[row];
                    kept += 1;
                }
                row += 1;
            }
        }
        for drop_row in drop_rows {
            *drop_row = kept;
        }
        framed.records.truncate(kept);
        framed.times.truncate(kept);
        Ok(())
    }

    /// libpcap's own capture on an interface, for which it compiles as tcpdump does.
    #[cfg(target_os = "linux")]
    pub(super) fn open_interface(name: &str) -> Result<Handle> {
        api()?.open_interface(name).map_err(|reason| {
            Error::failure(format!(
                "libpcap can't open {} to compile --filter: {}",
                printable(name),
                printable(&reason)
            ))
        })
    }
}
