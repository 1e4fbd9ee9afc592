//! What one query destroys wholesale.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Erased {
    Database,
    Schema,
    Table,
    AllTables,
    Rows,
    Collection,
    Documents,
    Nodes,
    /// All that a role owns.
    Owned,
    Keys,
    /// The keys of every database on the server.
    Server,
}

impl Erased {
    /// `{}` stands for the names.
    pub fn phrase(self, count: usize) -> &'static str {
        match (self, count) {
            (Self::Database, _) => "the database {}",
            (Self::Schema, 1) => "the schema {}",
            (Self::Schema, _) => "the schemas {}",
            (Self::Table, 1) => "the table {}",
            (Self::Table, _) => "the tables {}",
            (Self::AllTables, _) => "every table",
            (Self::Rows, _) => "every row of {}",
            (Self::Collection, 1) => "the collection {}",
            (Self::Collection, _) => "the collections {}",
            (Self::Documents, _) => "every document of {}",
            (Self::Nodes, _) => "every node",
            (Self::Owned, _) => "every table owned by {}",
            (Self::Keys, _) => "every Redis key",
            (Self::Server, _) => "every key on the Redis server",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Erasure {
    pub erased: Erased,
    /// Of the table or the like. Parts that are not known are markers.
    pub name: Option<String>,
    /// `None` for the one that the client connects to.
    pub database: Option<String>,
}
