//! An engine with one location, and requests to it.

use std::cell::{Cell, RefCell};
use std::net::IpAddr;
use std::path::PathBuf;
use std::rc::Rc;
use std::{fmt, io};

use allocator_api2::alloc::Global;
use limit_traffic_config::*;
use limit_traffic_core::internal::Workers;
use limit_traffic_core::{Clock, Nanos, Table};
use limit_traffic_engine::*;

use crate::fake_store::{FakeClient, FakeStore};

pub struct FakeRuntime {
    pub now: Cell<Nanos>,
    pub lines: RefCell<Vec<String>>,
    pub jobs: RefCell<Vec<Box<dyn FnOnce()>>>,
    pub is_woken: Cell<bool>,
    pub unparked: RefCell<Vec<u64>>,
    /// `None` is a client that cannot be started.
    pub store: RefCell<Option<Rc<FakeStore>>>,
}

impl Clock for FakeRuntime {
    fn now(&self) -> Nanos {
        self.now.get()
    }

    fn unix(&self) -> Nanos {
        self.now.get()
    }
}

impl Workers for FakeRuntime {
    fn wake(&self, _: u64) {
        self.is_woken.set(true);
    }
}

impl Runtime for FakeRuntime {
    fn log(&self, _: LogLevel, message: fmt::Arguments<'_>) {
        self.lines.borrow_mut().push(message.to_string());
    }

    fn later(&self, job: Box<dyn FnOnce()>) {
        self.jobs.borrow_mut().push(job);
    }

    fn flush_soon(&self) {}

    fn worker_number(&self) -> usize {
        0
    }

    fn is_exiting(&self) -> bool {
        false
    }

    fn listen_to_workers(&self) -> io::Result<u64> {
        Ok(1)
    }

    fn unpark(&self, token: u64) {
        self.unparked.borrow_mut().push(token);
    }

    fn connect(&self, _: &StoreConfig) -> io::Result<Box<dyn StoreClient>> {
        Ok(Box::new(FakeClient(self.store.borrow().clone().ok_or(io::ErrorKind::OutOfMemory)?)))
    }
}

struct FakeLoader;

impl Reviewer for FakeLoader {
    fn is_derived_variable(&self, _: &Word) -> bool {
        true
    }

    fn warn(&mut self, _: &Position, _: fmt::Arguments<'_>) {}
}

impl Loader for FakeLoader {
    fn block(&self) -> Block {
        Block::Http
    }

    fn compile(&mut self, text: &Word) -> Result<usize, ConfigError> {
        Ok(text.iter().fold(0, |id: usize, byte| id.wrapping_mul(257).wrapping_add((*byte).into())))
    }

    fn data_path(&self, name: &Word) -> PathBuf {
        name.path().into()
    }

    fn settings_path(&self, name: &Word) -> PathBuf {
        self.data_path(name)
    }

    fn smallest_zone(&self) -> usize {
        0
    }

    fn location_path(&self) -> Option<Word> {
        Some(Word::new("/api/"))
    }

    fn is_in_location(&self) -> bool {
        false
    }

    fn is_exact_location(&self) -> bool {
        false
    }

    fn declare_field(&mut self, _: &Word) -> Result<(), ConfigError> {
        Ok(())
    }

    fn declare_zone(&mut self, _: usize, _: &ZoneConfig) -> Result<(), ConfigError> {
        Ok(())
    }
}

pub struct World {
    pub engine: Rc<Engine>,
    pub runtime: Rc<FakeRuntime>,
    pub store: Rc<FakeStore>,
    pub location: Location,
    pub plan: Plan,
}

/// `directives` end in semicolons, and leave out `limit_traffic_`. All stand in the one location.
pub fn world(directives: &str) -> &'static World {
    let (mut builder, mut level) = (Builder::default(), Level::default());
    for mut words in directives.split_terminator(';').map(str::split_whitespace) {
        let name = Word::new(format!("limit_traffic_{}", words.next().unwrap()));
        let position = Position { file: Word::new("test"), line: 1 };
        let directive = Directive { name, arguments: words.map(Word::new).collect(), position, block: Vec::new() };
        builder.read(&directive, &mut level, &mut FakeLoader).unwrap();
    }
    let config = Rc::new(builder.finish(&mut FakeLoader).unwrap());
    level.inherit(&Level::default(), &config, false);
    let store = Rc::new(FakeStore::new());
    let (now, lines, jobs) = (Cell::new(Nanos::from_secs(1000)), RefCell::default(), RefCell::default());
    let runtime = Rc::new(FakeRuntime {
        now,
        lines,
        jobs,
        is_woken: Cell::default(),
        unparked: RefCell::default(),
        store: RefCell::new(Some(Rc::clone(&store))),
    });
    let engine = Engine::new(Rc::clone(&config), runtime.clone()).unwrap();
    for (index, zone) in config.zones.iter().enumerate() {
        let table = |secret| Table::new(zone.size, secret).ok();
        engine.open_zone(index, &ZoneMemory { table: &table, is_reused: false, is_test: false }, None).unwrap();
    }
    engine.join();
    let location = level.location(&config).unwrap();
    Box::leak(Box::new(World { plan: engine.plan(&location), engine: Rc::new(engine), runtime, store, location }))
}

impl World {
    /// `variables` is like `$k=a $cost=2`.
    pub fn request(&'static self, variables: &'static str) -> Request {
        let (session, attempts) = (Box::leak(Box::default()), Box::leak(Box::default()));
        Request { world: self, variables, id: RequestId::MAIN, session, attempts, began: self.now() }
    }

    /// What becomes of requests that come one after another, to a store that answers at once.
    pub fn serve(&'static self, requests: &[&'static str]) -> String {
        let serve_one = |variables: &&'static str| {
            let request = self.request(variables);
            let mut progress = request.admit();
            while progress == "suspend" {
                self.answer();
                progress = request.admit();
            }
            request.finish();
            self.answer();
            progress
        };
        requests.iter().map(serve_one).collect::<Vec<_>>().join(" ")
    }

    pub fn now(&self) -> Nanos {
        self.runtime.now.get()
    }

    pub fn pass_time(&self, millis: u64) {
        self.runtime.now.set(self.now() + Nanos::from_millis(millis));
    }

    pub fn answer(&self) {
        self.store.answer(self.now());
    }

    pub fn used_in_store(&self) -> u64 {
        self.answer();
        self.store.used(self.now())
    }
}

#[derive(Clone, Copy)]
pub struct Request {
    world: &'static World,
    variables: &'static str,
    id: RequestId,
    pub session: &'static Session<'static>,
    pub attempts: &'static RefCell<Vec<Attempt>>,
    began: Nanos,
}

impl Request {
    pub fn subrequest(self) -> Self {
        Self { id: RequestId(1), attempts: Box::leak(Box::default()), ..self }
    }

    /// The same request after an internal redirect that has changed its variables.
    pub fn redirected(self, variables: &'static str) -> Self {
        Self { variables, ..self }
    }

    pub fn progress(self, phase: Stage) -> Progress {
        match phase {
            Stage::Access => self.session.admit_access(self, &self.world.plan),
            _ => self.session.admit(self, &self.world.plan, phase),
        }
    }

    pub fn admit_in(self, phase: Stage) -> String {
        match self.progress(phase) {
            Progress::Continue => "pass".into(),
            Progress::Refuse(status) => status.to_string(),
            Progress::Sleep(until) => format!("{}ms", (until - self.now()).millis()),
            Progress::Park(until) => format!("park {}ms", (until - self.now()).millis()),
            Progress::Suspend(_) => "suspend".into(),
        }
    }

    pub fn admit(self) -> String {
        self.admit_in(Stage::Access)
    }

    pub fn finish(self) {
        self.session.finish(self);
    }

    pub fn read(self, name: &str) -> Option<String> {
        let of_zones = self.world.engine.config().zones.iter().flat_map(|zone| Variable::of_zone(&zone.name));
        let (_, variable) =
            Variable::fixed().chain(of_zones).find(|(full, _)| *full == format!("limit_traffic_{name}")).unwrap();
        self.session
            .report(Global)
            .unwrap()
            .read(&variable, self)
            .unwrap()
            .map(|text| String::from_utf8_lossy(text).into())
    }

    pub fn headers(self) -> Vec<String> {
        let (headers, report) = (RefCell::new(Vec::new()), self.session.report(Global).unwrap());
        let set = |name, value: &[u8]| {
            headers.borrow_mut().push(format!("{name}: {}", value.escape_ascii()));
            Ok(())
        };
        report.write_headers(self, set).unwrap();
        assert!(self.session.needs_response() || headers.borrow().is_empty());
        headers.take()
    }
}

impl Clock for Request {
    fn now(&self) -> Nanos {
        self.world.now()
    }

    fn unix(&self) -> Nanos {
        self.world.now()
    }
}

impl Host<'static> for Request {
    type Arena = Global;

    fn arena(self) -> Global {
        Global
    }

    fn evaluate(self, expression: &Expression) -> Result<&'static [u8], NoMemory> {
        let mut pairs = self.variables.split(' ').filter_map(|pair| pair.split_once('='));
        Ok(pairs.find(|(name, _)| expression.text.is(name)).map_or(b"", |(_, value)| value.as_bytes()))
    }

    fn address(self) -> Option<IpAddr> {
        self.variables.split(' ').find_map(|pair| pair.strip_prefix("address=")?.parse().ok())
    }

    fn id(self) -> RequestId {
        self.id
    }

    fn token(self) -> u64 {
        std::ptr::from_ref(self.attempts).addr() as u64
    }

    fn attempts(self) -> impl Iterator<Item = Attempt> {
        self.attempts.borrow().clone().into_iter()
    }

    fn age(self) -> Nanos {
        self.now() - self.began
    }

    fn logs(self, level: LogLevel) -> bool {
        level < LogLevel::Info
    }

    fn log(self, level: LogLevel, message: fmt::Arguments<'_>) {
        self.world.runtime.log(level, message);
    }
}
