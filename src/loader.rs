//! nginx's parser, as the reader of the directives sees it.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::fmt;
use std::path::PathBuf;
use std::rc::Rc;

use limit_traffic_config::{
    ConfigError, Context, DIRECTIVES, Directive, Loader, Position, Word, ZoneConfig, prefix_lengths_in,
};
use limit_traffic_engine::{self as engine, Engine};
use limit_traffic_nginx::{self as nginx, Conf, ConfError};

use crate::conf::{Compiled, Loaded, LocationConf, MainConf, OurModule, Reading};
use crate::runtime::WorkerRuntime;
use crate::variables::Variable;

/// The directives, as nginx is told of them.
pub const COMMANDS: [(&CStr, nginx::Context); DIRECTIVES.len()] = {
    let mut commands = [(c"", nginx::Context::Http); DIRECTIVES.len()];
    let mut index = 0;
    while index < commands.len() {
        let context = match DIRECTIVES[index].context {
            Context::Http => nginx::Context::Http,
            Context::HttpBlock => nginx::Context::HttpBlock,
            Context::Location => nginx::Context::Location,
            Context::Anywhere => nginx::Context::Anywhere,
        };
        commands[index] = (DIRECTIVES[index].name, context);
        index += 1;
    }
    commands
};

pub fn read_directive<M: OurModule>(
    conf: Conf<'_, M>,
    directive: &nginx::Directive<'_>,
    main: &MainConf,
    location: &LocationConf,
) -> Result<(), ConfError> {
    let Reading { builder, compiled } = &mut *main.reading.borrow_mut();
    let mut parser = Parser { conf, compiled };
    builder.read(&to_owned(directive), &mut location.level.borrow_mut(), &mut parser).map_err(to_conf_error)
}

/// Checks the `http` block as a whole, and makes its engine.
pub fn finish<M: OurModule>(conf: Conf<'_, M>, main: &MainConf) -> Result<(), ConfError> {
    let Reading { builder, mut compiled } = main.reading.take();
    let config = builder.finish(&mut Parser { conf, compiled: &mut compiled }).map_err(to_conf_error)?;
    let engine = Engine::new(Rc::new(config), Rc::new(WorkerRuntime(conf.event_loop())))
        .map_err(|error| ConfError::Message(format!("no memory to share between workers ({error})")))?;
    main.loaded.get_or_init(|| Loaded {
        engine: Rc::new(engine),
        templates: compiled.templates,
        unplanned: RefCell::default(),
        open_zones: Cell::new(0),
        has_joined: Cell::new(false),
    });
    Ok(())
}

pub fn merge<M: OurModule>(
    conf: Conf<'_, M>,
    loaded: &Loaded,
    parent: &LocationConf,
    child: &LocationConf,
) -> Result<(), ConfError> {
    let (config, mut level) = (loaded.engine.config(), child.level.borrow_mut());
    level.inherit(&parent.level.borrow(), config, conf.is_inner_block());
    if level.serves_api() {
        conf.serve_content();
    }
    let location = level.location(config).map_err(to_conf_error)?;
    child.merged.location.get_or_init(|| location);
    loaded.unplanned.borrow_mut().push(Rc::clone(&child.merged));
    Ok(())
}

/// What can be done only once every server and every use of a variable is known.
pub fn conclude<M: OurModule>(conf: Conf<'_, M>, loaded: &Loaded) -> Result<(), ConfError> {
    for server in conf.other_servers() {
        server.level.borrow().check_other_server(loaded.engine.config()).map_err(to_conf_error)?;
    }
    // There are 4,257 of these, so only those in use are added.
    for name in conf.undefined_variables().iter().filter(|name| name.starts_with(b"limit_traffic_addr_")) {
        let (lengths, name) = (prefix_lengths_in(name), String::from_utf8_lossy(name));
        let form = "the prefix lengths for IPv4 (0 to 32) and IPv6 (0 to 128), as in \"limit_traffic_addr_24_56\"";
        let unknown = || ConfError::Message(format!("unknown \"{name}\" variable, it must end in {form}"));
        conf.add_variable(&name, Variable::Address(Some(lengths.ok_or_else(unknown)?)))?;
    }
    Ok(())
}

fn to_owned(directive: &nginx::Directive<'_>) -> Directive {
    Directive {
        name: Word::new(directive.name),
        arguments: directive.arguments.iter().map(Word::new).collect(),
        position: Position { file: Word::new(directive.file), line: directive.line },
        block: directive.block.iter().map(to_owned).collect(),
    }
}

fn to_conf_error(error: ConfigError) -> ConfError {
    match error {
        ConfigError::Logged => ConfError::Logged,
        _ => ConfError::Message(error.to_string()),
    }
}

struct Parser<'a, 'c, M> {
    conf: Conf<'c, M>,
    compiled: &'a mut Compiled,
}

impl<M: OurModule> Parser<'_, '_, M> {
    fn log_error(&self, error: ConfError) -> ConfigError {
        if let ConfError::Message(message) = error {
            self.conf.log().write(nginx::Level::Emergency, message);
        }
        ConfigError::Logged
    }
}

impl<M: OurModule> Loader for Parser<'_, '_, M> {
    fn compile(&mut self, text: &Word) -> Result<usize, ConfigError> {
        let template = self.conf.compile(text).map_err(|error| self.log_error(error))?;
        self.compiled.templates.push(template);
        Ok(self.compiled.templates.len() - 1)
    }

    fn data_path(&self, name: &Word) -> PathBuf {
        self.conf.data_path(name)
    }

    fn settings_path(&self, name: &Word) -> PathBuf {
        self.conf.settings_path(name)
    }

    fn smallest_zone(&self) -> usize {
        self.conf.smallest_zone()
    }

    fn location_path(&self) -> Option<Word> {
        self.conf.location_prefix().map(Word::new)
    }

    fn is_in_location(&self) -> bool {
        self.conf.is_in_location()
    }

    fn is_derived_variable(&self, name: &Word) -> bool {
        self.conf.is_derived_variable(name)
    }

    fn is_exact_location(&self) -> bool {
        self.conf.is_exact_location()
    }

    fn warn(&mut self, position: &Position, message: fmt::Arguments<'_>) {
        self.conf.log().write(nginx::Level::Warn, format_args!("{message} in {position}"));
    }

    fn declare_field(&mut self, variable: &Word) -> Result<(), ConfigError> {
        if !self.compiled.field_variables.insert(variable.clone()) {
            return Ok(());
        }
        let added = self.conf.add_variable(&variable.to_string(), Variable::Field(variable.clone()));
        added.map_err(|error| self.log_error(error))
    }

    fn declare_zone(&mut self, index: usize, zone: &ZoneConfig) -> Result<(), ConfigError> {
        // A zone that gains or loses a state file or a store must not get the old zone's memory.
        let variant = usize::from(zone.state_file.is_some()) + 2 * usize::from(zone.store.is_some());
        self.conf.add_zone(&zone.name, zone.size, variant, index).map_err(|error| self.log_error(error))?;
        let (name, variable) = engine::Variable::of_zone(&zone.name);
        if self.compiled.state_variables.insert(name.clone()) {
            self.conf.add_variable(&name, Variable::Report(variable)).map_err(|error| self.log_error(error))?;
        }
        Ok(())
    }
}
