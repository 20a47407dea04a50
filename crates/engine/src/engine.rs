//! All that one configuration needs at run time.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::{fmt, io};

use limit_traffic_config::{Config, Location, LogLevel, Word};
use limit_traffic_system::this_process;

use crate::backend::Backend;
use crate::bodies::LlmCalls;
use crate::plan::{Directive, Plan};
use crate::runtime::Runtime;
use crate::store::Store;
use crate::zone::{OpenError, Roster, Surroundings, Zone, ZoneMemory, ZoneUses};

/// A configuration's zones and stores. In the master, open each zone and then call
/// [`take_over`](Self::take_over). In each worker, call [`join`](Self::join) before any request.
pub struct Engine {
    config: Rc<Config>,
    pub(crate) runtime: Rc<dyn Runtime>,
    pub(crate) stores: Vec<Rc<Store>>,
    /// Only with both `limit_traffic_llm` and the API.
    pub(crate) llm_calls: RefCell<Option<LlmCalls>>,
    zones: Vec<OnceCell<Rc<Zone>>>,
    zone_indices: HashMap<Word, usize>,
    directives: Vec<Rc<Directive>>,
    uses: Vec<ZoneUses>,
}

impl Engine {
    /// An engine whose zones have yet to be opened.
    pub fn new(config: Rc<Config>, runtime: Rc<dyn Runtime>) -> io::Result<Self> {
        let new_store = |store| Store::new(Rc::clone(store), Rc::clone(&runtime)).map(Rc::new);
        let mut uses = vec![ZoneUses::default(); config.zones.len()];
        config.limits.iter().for_each(|limit| uses[limit.zone].add(limit));
        Ok(Self {
            stores: config.stores.iter().map(new_store).collect::<io::Result<_>>()?,
            llm_calls: RefCell::new((config.has_llm && config.has_api).then(LlmCalls::new).transpose()?),
            zones: config.zones.iter().map(|_| OnceCell::new()).collect(),
            zone_indices: config.zones.iter().map(|zone| zone.name.clone()).zip(0..).collect(),
            directives: config.limits.iter().map(|limit| Rc::new(Directive::new(Rc::clone(limit)))).collect(),
            uses,
            config,
            runtime,
        })
    }

    /// What it was made from.
    pub fn config(&self) -> &Config {
        &self.config
    }

    pub(crate) fn zones(&self) -> impl Iterator<Item = &Rc<Zone>> + Clone {
        self.zones.iter().filter_map(OnceCell::get)
    }

    pub(crate) fn zone(&self, name: &Word) -> Option<&Rc<Zone>> {
        self.zones[*self.zone_indices.get(name)?].get()
    }

    fn store(&self, name: &Word) -> Option<&Rc<Store>> {
        self.stores.iter().find(|store| store.config.name == *name)
    }

    /// Sets up the zone with this index. `previous` is the engine that runs until the reload succeeds,
    /// and is left as it is.
    pub fn open_zone(&self, index: usize, memory: &ZoneMemory<'_>, previous: Option<&Self>) -> Result<(), OpenError> {
        let config = &self.config.zones[index];
        let surroundings = Surroundings {
            runtime: Rc::clone(&self.runtime),
            store: config.store.as_ref().and_then(|name| self.store(name)).cloned(),
            keeps_stats: self.config.has_api,
            has_log_interval: self.config.has_log_interval,
            uses: self.uses[index],
        };
        let previous = previous.and_then(|previous| previous.zone(&config.name)).map(Rc::as_ref);
        let zone = Zone::open(Rc::clone(config), memory, surroundings, previous)?;
        self.zones[index].get_or_init(|| Rc::new(zone));
        Ok(())
    }

    /// Brings the counts of `previous` over, now that the reload can no longer fail.
    pub fn take_over(&self, previous: Option<&Self>, log: &dyn Fn(LogLevel, fmt::Arguments<'_>)) {
        for zone in self.zones() {
            zone.take_over(previous.and_then(|previous| previous.zone(&zone.config.name)).map(Rc::as_ref), log);
        }
        let earlier_calls = previous.and_then(|previous| previous.llm_calls.borrow().clone());
        self.llm_calls.replace_with(|own| own.take().map(|own| earlier_calls.unwrap_or(own)));
        for store in &self.stores {
            previous.and_then(|it| it.store(&store.config.name)).inspect(|old| store.health.continue_from(&old.health));
        }
    }

    /// What a location of this configuration does. Every zone must be open.
    pub fn plan(&self, location: &Location) -> Plan {
        Plan::new(location, |limit| {
            let directive = &self.directives[limit.directive];
            (Rc::clone(self.zones[directive.config.zone].get().expect("the zone is open")), Rc::clone(directive))
        })
    }

    /// Makes this process one of the workers.
    pub fn join(&self) {
        let me = this_process();
        me.into_iter().for_each(Roster::join);
        self.zones().for_each(|zone| zone.join(me));
    }

    /// Does what is due. Call it every [`TICK`](crate::TICK), and [`flush`](Self::flush) afterwards.
    pub fn tick(&self) {
        for store in &self.stores {
            store.client().renew_slots();
            Backend::follow_bans(store, self.zones().map(|zone| &zone.backend));
        }
        let mut deaths = Roster::deaths(self.runtime.now());
        self.zones().for_each(|zone| zone.keep_up(&mut deaths));
    }

    /// Sends the stores what has been queued.
    pub fn flush(&self) {
        self.stores.iter().for_each(|store| store.flush());
    }

    /// Takes in what the stores have answered.
    pub fn deliver(&self) {
        self.stores.iter().for_each(|store| store.deliver());
    }

    /// Resumes the waiters that have got a slot or lost their place. Call it when this worker has been woken.
    pub fn deliver_news(&self) {
        self.zones().filter_map(|zone| zone.queues.as_ref()).for_each(|queues| queues.deliver_news(&*self.runtime));
    }

    /// Whether exiting now would lose something.
    pub fn is_busy(&self) -> bool {
        self.stores.iter().any(|store| store.is_busy())
    }
}
