//! The part of the history that a question is about.

use std::collections::HashSet;

use crate::model::Millis;
use crate::model::server::ServerName;
use crate::model::shape::{Shape, ShapeId};

#[derive(Clone, Debug)]
pub struct Selection {
    /// None is every server, those that are no longer watched too.
    pub servers: Option<HashSet<ServerName>>,
    pub from: Millis,
    pub to: Millis,
    pub with_internal: bool,
    pub shape: Option<ShapeId>,
}

impl Default for Selection {
    fn default() -> Self {
        Self { servers: None, from: Millis::MIN, to: Millis::MAX, with_internal: true, shape: None }
    }
}

impl Selection {
    pub fn of(server: &ServerName, from: Millis, to: Millis) -> Self {
        Self { servers: Some([server.clone()].into()), from, to, ..Self::default() }
    }

    pub(super) fn has_shape(&self, shape: &Shape) -> bool {
        (self.with_internal || !shape.internal) && self.shape.is_none_or(|wanted| wanted == shape.id)
    }
}
