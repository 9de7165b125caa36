//! The server names of a shard's connections. Most names have many connections, so each is held once.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashTable};

/// Names that no connection has are cleared out when the names have doubled, and this many more have come.
const SPARE_NAMES: usize = 256;

/// What a name takes beside its text: the counts of the `Arc`, and the box.
const NAME_BYTES: usize = 32;

/// The box makes it one word wide, where an `Arc<str>` has two.
pub type ServerName = Arc<Box<str>>;

#[derive(Default)]
pub struct ServerNames {
    names: HashTable<ServerName>,
    hasher: DefaultHashBuilder,
    /// What the names take outside the table.
    name_bytes: usize,
    /// How many were left when they were last cleared out.
    live_names: usize,
}

impl ServerNames {
    pub fn share(&mut self, text: &str) -> ServerName {
        let hash = self.hasher.hash_one(text);
        if let Some(name) = self.names.find(hash, |name| ***name == *text) {
            return name.clone();
        }
        if self.names.len() >= 2 * self.live_names + SPARE_NAMES {
            self.clear_unused();
        }
        let name = ServerName::new(text.into());
        self.name_bytes += NAME_BYTES + text.len();
        let hash_of = |name: &ServerName| self.hasher.hash_one(&***name);
        self.names.insert_unique(hash, name.clone(), hash_of);
        name
    }

    pub fn held_bytes(&self) -> usize {
        self.names.allocation_size() + self.name_bytes
    }

    fn clear_unused(&mut self) {
        self.names.retain(|name| Arc::strong_count(name) > 1);
        self.live_names = self.names.len();
        self.name_bytes = self.names.iter().map(|name| NAME_BYTES + name.len()).sum();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_held_once_and_only_while_it_is_used() {
        let mut names = ServerNames::default();
        let kept = names.share("a.example");
        for number in 0..10 * SPARE_NAMES {
            names.share(&format!("{number}.example"));
        }
        assert!(Arc::ptr_eq(&kept, &names.share("a.example")));
        assert!(names.names.len() <= SPARE_NAMES + 2);
    }
}
