//! Parallel work that ends at a deadline.

use std::time::Instant;

use crate::runtime::Context;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Budget<'a> {
    pub context: &'a Context<'a>,
    pub deadline: Option<Instant>,
}

impl Budget<'_> {
    pub fn is_spent(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// As [`Context::check`], and [`Error::Cancelled`] after the deadline.
    pub fn check(&self) -> Result<()> {
        self.context.check()?;
        if self.is_spent() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// As [`Context::map`], with that check before each item.
    pub fn map<I: Send, T: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.context.map(items, |item| self.check().and_then(|()| work(item)))
    }
}
