//! What the module keeps for a configuration, and for each of its levels.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;

use limit_traffic_config::{Builder, Level, Location, Word};
use limit_traffic_engine::{Engine, Plan, Session};
use limit_traffic_nginx::{Module, Template};

use crate::variables::Variable;

/// The module as the adapters see it, which spares them a dependency on the one that calls them.
pub trait OurModule:
    for<'r> Module<MainConf = MainConf, LocationConf = LocationConf, State<'r> = Session<'r>, Variable = Variable>
{
}

#[derive(Default)]
pub struct MainConf {
    /// It is used up at the end of the `http` block, and `loaded` is set.
    pub reading: RefCell<Reading>,
    pub loaded: OnceCell<Loaded>,
}

/// The `http` block, as far as it has been read.
#[derive(Default)]
pub struct Reading {
    pub builder: Builder,
    pub compiled: Compiled,
}

/// What nginx has been told while the directives were read.
#[derive(Default)]
pub struct Compiled {
    pub templates: Vec<Template>,
    /// Zones whose names differ only in case or punctuation share a variable.
    pub state_variables: HashSet<String>,
    pub field_variables: HashSet<Word>,
}

/// A configuration that has been read in full.
pub struct Loaded {
    pub engine: Rc<Engine>,
    /// By the number of their expressions.
    pub templates: Vec<Template>,
    /// The levels that get their plans once the last zone is open.
    pub unplanned: RefCell<Vec<Rc<Merged>>>,
    pub open_zones: Cell<usize>,
    /// This process has begun to serve the configuration.
    pub has_joined: Cell<bool>,
}

#[derive(Default)]
pub struct LocationConf {
    pub level: RefCell<Level>,
    pub merged: Rc<Merged>,
}

/// A level once it has inherited.
#[derive(Default)]
pub struct Merged {
    pub location: OnceCell<Location>,
    /// It stays unset in a configuration without zones.
    pub plan: OnceCell<Plan>,
}

impl MainConf {
    pub fn loaded(&self) -> &Loaded {
        self.loaded.get().expect("the http block has been read")
    }
}

impl Merged {
    pub fn location(&self) -> &Location {
        self.location.get().expect("the level has been merged")
    }
}
