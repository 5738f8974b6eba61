//! A stored column.

use serde::{Deserialize, Serialize};

use crate::table;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    name: String,
    kind: Kind,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Number,
    Time,
    Category,
    Periodic(f64),
}

impl Column {
    /// Only a fit reads the clock: each cycle keeps what it needs of it.
    pub fn store(table::Column { name, kind, clock: _ }: &table::Column) -> Self {
        let kind = match *kind {
            table::Kind::Number => Kind::Number,
            table::Kind::Time => Kind::Time,
            table::Kind::Category => Kind::Category,
            table::Kind::Periodic(period) => Kind::Periodic(period),
        };
        Self { name: name.clone(), kind }
    }

    pub fn restore(self) -> table::Column {
        let kind = match self.kind {
            Kind::Number => table::Kind::Number,
            Kind::Time => table::Kind::Time,
            Kind::Category => table::Kind::Category,
            Kind::Periodic(period) => table::Kind::Periodic(period),
        };
        table::Column::new(self.name, kind)
    }
}
