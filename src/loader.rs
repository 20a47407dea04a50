//! nginx's parser, as the reader of the directives sees it.

use std::ffi::CStr;
use std::path::PathBuf;

use limit_traffic_config::{Block, ConfigError, Context, DIRECTIVES, Directive, Loader, Position, Word, ZoneConfig};
use limit_traffic_engine as engine;
use limit_traffic_nginx::{self as nginx, Conf, ConfError, Parser, StreamConf};

use crate::conf::{Compiled, LocationConf, MainConf, OurModule, Reading, Told};
use crate::variables::Variable;

type Command = (&'static CStr, nginx::Context);

/// The directives, as nginx is told of them. Those that `stream` has too come first, and the number is theirs.
pub const COMMANDS: ([Command; DIRECTIVES.len()], usize) = {
    let mut commands = [(c"", nginx::Context::Http); DIRECTIVES.len()];
    let (mut index, mut in_stream) = (0, 0);
    while index < commands.len() {
        let context = match DIRECTIVES[index].context {
            Context::Http => nginx::Context::Http,
            Context::HttpBlock => nginx::Context::HttpBlock,
            Context::Location => nginx::Context::Location,
            Context::Anywhere => nginx::Context::Anywhere,
        };
        commands[index] = (DIRECTIVES[index].name, context);
        if DIRECTIVES[index].is_in_stream {
            commands.swap(index, in_stream);
            in_stream += 1;
        }
        index += 1;
    }
    (commands, in_stream)
};

/// The parser in one of the two blocks.
pub enum Place<'c, M> {
    Http(Conf<'c, M>),
    Stream(StreamConf<'c, M>),
}

pub fn read_directive<M: OurModule>(
    place: Place<'_, M>,
    directive: &nginx::Directive<'_>,
    main: &MainConf,
    location: &LocationConf,
) -> Result<(), ConfError> {
    let Reading { builder, told, .. } = &mut *main.reading.borrow_mut();
    let level = &mut location.merged.level.borrow_mut();
    builder.read(&to_owned(directive), level, &mut Reader { place, told }).map_err(to_conf_error)
}

fn to_owned(directive: &nginx::Directive<'_>) -> Directive {
    Directive {
        name: Word::new(directive.name),
        arguments: directive.arguments.iter().map(Word::new).collect(),
        position: Position { file: Word::new(directive.file), line: directive.line },
        block: directive.block.iter().map(to_owned).collect(),
    }
}

pub fn to_conf_error(error: ConfigError) -> ConfError {
    match error {
        ConfigError::Logged => ConfError::Logged,
        _ => ConfError::Message(error.to_string()),
    }
}

struct Reader<'a, 'c, M> {
    place: Place<'c, M>,
    told: &'a mut Told,
}

impl<'c, M: OurModule> Reader<'_, 'c, M> {
    fn parser(&self) -> Parser<'c, M> {
        match self.place {
            Place::Http(conf) => conf.parser(),
            Place::Stream(conf) => conf.parser(),
        }
    }

    fn http(&self) -> Option<Conf<'c, M>> {
        if let Place::Http(conf) = self.place { Some(conf) } else { None }
    }

    /// `stream` takes its variables only at its end.
    fn add_variable(&self, name: &str, variable: Variable) -> Result<(), ConfigError> {
        self.http().map_or(Ok(()), |conf| conf.add_variable(name, variable)).map_err(|error| self.log_error(error))
    }

    fn log_error(&self, error: ConfError) -> ConfigError {
        if let ConfError::Message(message) = error {
            self.parser().log().write(nginx::Level::Emergency, message);
        }
        ConfigError::Logged
    }
}

impl<M: OurModule> Loader for Reader<'_, '_, M> {
    fn block(&self) -> Block {
        if self.http().is_some() { Block::Http } else { Block::Stream }
    }

    fn compile(&mut self, text: &Word) -> Result<usize, ConfigError> {
        let template = match self.place {
            Place::Http(conf) => conf.compile(text).map(Compiled::Http),
            Place::Stream(conf) => conf.compile(text).map(Compiled::Stream),
        };
        let template = template.map_err(|error| self.log_error(error))?;
        self.told.templates.push(template);
        Ok(self.told.templates.len() - 1)
    }

    fn data_path(&self, name: &Word) -> PathBuf {
        self.parser().data_path(name)
    }

    fn settings_path(&self, name: &Word) -> PathBuf {
        self.parser().settings_path(name)
    }

    fn smallest_zone(&self) -> usize {
        self.parser().smallest_zone()
    }

    fn location_path(&self) -> Option<Word> {
        self.http()?.location_prefix().map(Word::new)
    }

    fn is_in_location(&self) -> bool {
        self.http().is_some_and(Conf::is_in_location)
    }

    fn is_exact_location(&self) -> bool {
        self.http().is_some_and(Conf::is_exact_location)
    }

    fn declare_field(&mut self, variable: &Word) -> Result<(), ConfigError> {
        let is_new = self.told.field_variables.insert(variable.clone());
        if is_new { self.add_variable(&variable.to_string(), Variable::Field(variable.clone())) } else { Ok(()) }
    }

    fn declare_zone(&mut self, index: usize, zone: &ZoneConfig) -> Result<(), ConfigError> {
        // A zone that gains or loses a state file or a store must not get the old zone's memory.
        let variant = usize::from(zone.state_file.is_some()) + 2 * usize::from(zone.store.is_some());
        self.parser().add_zone(&zone.name, zone.size, variant, index).map_err(|error| self.log_error(error))?;
        // The first is always added, so that a script can look it up by name.
        let [(name, state), cost] = engine::Variable::of_zone(&zone.name);
        let is_new = !self.told.zone_variables.contains_key(&name);
        self.told.zone_variables.extend([(name.clone(), state.clone()), cost]);
        if is_new { self.add_variable(&name, Variable::Report(state)) } else { Ok(()) }
    }
}
