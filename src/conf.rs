//! What the module keeps for a configuration, and for each of its levels.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;

use limit_traffic_config::{Builder, Level, Location, Word};
use limit_traffic_engine::{Engine, Plan, Session};
use limit_traffic_nginx::{Module, StreamModule, StreamTemplate, Template};

use crate::variables::{Variable, ZoneVariables};

/// The module as the adapters see it, which spares them a dependency on the one that calls them.
pub trait OurModule:
    StreamModule
    + for<'r> Module<MainConf = MainConf, LocationConf = LocationConf, State<'r> = Session<'r>, Variable = Variable>
{
}

#[derive(Default)]
pub struct MainConf {
    /// It is used up after the last block, and `loaded` is set.
    pub reading: RefCell<Reading>,
    pub loaded: OnceCell<Loaded>,
}

/// The configuration, as far as it has been read.
#[derive(Default)]
pub struct Reading {
    pub builder: Builder,
    pub told: Told,
    /// Levels inherit only at the end, since a later block may declare their zones. Outer ones come first.
    pub merges: Vec<Merge>,
    /// The servers in `http` that are not the default of any address.
    pub other_servers: Vec<Rc<Merged>>,
    /// The variables in `http` that directives such as `map` define.
    pub derived_variables: HashSet<Vec<u8>>,
}

/// What nginx has been told while the directives were read.
#[derive(Default)]
pub struct Told {
    pub templates: Vec<Compiled>,
    pub zone_variables: ZoneVariables,
    pub field_variables: HashSet<Word>,
}

/// An expression, as the block in which it stands has compiled it.
pub enum Compiled {
    Http(Template),
    Stream(StreamTemplate),
}

pub struct Merge {
    pub parent: Rc<Merged>,
    pub child: Rc<Merged>,
    /// The child is an `if` or a `limit_except`.
    pub is_inner_block: bool,
}

/// A configuration that has been read in full.
pub struct Loaded {
    pub engine: Rc<Engine>,
    /// By the number of their expressions.
    pub templates: Vec<Compiled>,
    /// The levels that get their plans once the last zone is open.
    pub unplanned: RefCell<Vec<Rc<Merged>>>,
    pub open_zones: Cell<usize>,
    /// This process has begun to serve the configuration.
    pub has_joined: Cell<bool>,
}

#[derive(Default)]
pub struct LocationConf {
    pub merged: Rc<Merged>,
}

/// A level, and what it comes to once it has inherited.
#[derive(Default)]
pub struct Merged {
    pub level: RefCell<Level>,
    pub location: OnceCell<Location>,
    /// It stays unset in a configuration without zones.
    pub plan: OnceCell<Plan>,
}

impl MainConf {
    pub fn loaded(&self) -> &Loaded {
        self.loaded.get().expect("the configuration has been read")
    }
}

impl Merged {
    pub fn location(&self) -> &Location {
        self.location.get().expect("the level has been merged")
    }
}
