//! A stand-in for nginx. Words are split at white space, and nothing is quoted.

use std::fmt;
use std::path::{Path, PathBuf};

use limit_traffic_config::{
    Block, Builder, Config, ConfigError, Directive, Level, Loader, Location, Needs, Position, Reviewer, Word,
    ZoneConfig,
};

/// One zone of each kind, on one line.
pub const ZONES: &str = "limit_traffic_req_zone $uri zone=rate:1m rate=1r/s; \
    limit_traffic_req_zone $uri zone=other:1m rate=2r/s; \
    limit_traffic_conn_zone $uri zone=busy:1m; \
    limit_traffic_count_zone $uri zone=quota:1m limit=5 window=1s; \
    limit_traffic_rules_zone zone=rules:1m file=rules.json {}";

/// It refuses to compile `$broken`, and to declare a zone named `taken`.
#[derive(Default)]
pub struct Host {
    directory: PathBuf,
    /// The words after the `location` that is being read.
    location: Vec<Word>,
    pub compiled: Vec<String>,
    pub declared: Vec<(usize, String)>,
    pub warnings: Vec<String>,
}

impl Reviewer for Host {
    fn is_derived_variable(&self, name: &Word) -> bool {
        name.starts_with(b"mapped")
    }

    fn warn(&mut self, position: &Position, message: fmt::Arguments<'_>) {
        self.warnings.push(format!("{message} in {position}"));
    }
}

impl Loader for Host {
    fn block(&self) -> Block {
        Block::Http
    }

    fn compile(&mut self, text: &Word) -> Result<usize, ConfigError> {
        self.compiled.push(text.to_string());
        if text.is("$broken") { Err(ConfigError::Logged) } else { Ok(self.compiled.len() - 1) }
    }

    fn data_path(&self, name: &Word) -> PathBuf {
        self.directory.join("data").join(name.path())
    }

    fn settings_path(&self, name: &Word) -> PathBuf {
        self.directory.join("conf").join(name.path())
    }

    fn smallest_zone(&self) -> usize {
        32 * 1024
    }

    fn location_path(&self) -> Option<Word> {
        self.location.last().filter(|path| path.starts_with(b"/")).cloned()
    }

    fn is_in_location(&self) -> bool {
        !self.location.is_empty()
    }

    fn is_exact_location(&self) -> bool {
        self.location.first().is_some_and(|word| word.is("="))
    }

    fn declare_field(&mut self, _: &Word) -> Result<(), ConfigError> {
        Ok(())
    }

    fn declare_zone(&mut self, index: usize, zone: &ZoneConfig) -> Result<(), ConfigError> {
        self.declared.push((index, zone.name.to_string()));
        if zone.name.is("taken") { Err(ConfigError::Logged) } else { Ok(()) }
    }
}

/// The directives up to the end of the text or of a block.
fn parse<'a>(tokens: &mut impl Iterator<Item = (usize, &'a str)>) -> Vec<Directive> {
    let (mut directives, mut words) = (Vec::new(), Vec::new());
    while let Some((line, token)) = tokens.next().filter(|(_, token)| *token != "}") {
        if token == ";" || token == "{" {
            directives.push(Directive {
                name: words.remove(0),
                arguments: std::mem::take(&mut words),
                position: Position { file: Word::new("test.conf"), line },
                block: if token == "{" { parse(tokens) } else { Vec::new() },
            });
        } else {
            words.push(Word::new(token));
        }
    }
    assert!(words.is_empty(), "a directive lacks its semicolon");
    directives
}

/// A level, with those inside it.
#[derive(Default)]
struct Scope {
    level: Level,
    is_inner: bool,
    children: Vec<Scope>,
}

impl Scope {
    fn read(&mut self, directives: &[Directive], builder: &mut Builder, host: &mut Host) -> Result<(), ConfigError> {
        for directive in directives {
            if ["server", "location", "if"].iter().any(|name| directive.name.is(name)) {
                let mut child = Self { is_inner: directive.name.is("if"), ..Self::default() };
                let outer = std::mem::replace(&mut host.location, directive.arguments.clone());
                child.read(&directive.block, builder, host)?;
                host.location = outer;
                self.children.push(child);
            } else {
                builder.read(directive, &mut self.level, host)?;
            }
        }
        Ok(())
    }

    fn merge(&mut self, config: &Config, locations: &mut Vec<Location>) -> Result<(), ConfigError> {
        for child in &mut self.children {
            child.level.inherit(&self.level, config, child.is_inner);
            let location = child.level.location(config)?;
            assert_eq!(child.level.serves_api(), location.api.is_some());
            locations.push(location);
            child.merge(config, locations)?;
        }
        Ok(())
    }
}

pub struct Loaded {
    pub config: Config,
    pub host: Host,
    pub needs: Needs,
    /// Each server, location and `if`, in written order.
    pub locations: Vec<Location>,
}

/// Reads the inside of an `http` block, with its files under `directory`.
pub fn load_in(directory: &Path, text: &str) -> Result<Loaded, String> {
    let text = text.replace(';', " ; ").replace("{}", "{ }");
    let mut tokens = (1..).zip(text.lines()).flat_map(|(line, text)| text.split_whitespace().map(move |t| (line, t)));
    let mut host = Host { directory: directory.to_owned(), ..Host::default() };
    let (mut builder, mut http, mut locations) = (Builder::default(), Scope::default(), Vec::new());
    http.read(&parse(&mut tokens), &mut builder, &mut host).map_err(|error| error.to_string())?;
    let needs = builder.needs(Block::Http);
    let config = builder.finish(&mut host).map_err(|error| error.to_string())?;
    http.merge(&config, &mut locations).map_err(|error| error.to_string())?;
    Ok(Loaded { config, host, needs, locations })
}

#[track_caller]
pub fn load(text: &str) -> Loaded {
    load_in(Path::new("/nowhere"), text).unwrap()
}

#[track_caller]
pub fn error(text: &str) -> String {
    load_in(Path::new("/nowhere"), text).err().unwrap_or_else(|| "accepted".into())
}

/// The last level of `text`, which may use [`ZONES`].
#[track_caller]
pub fn last_location(text: &str) -> Location {
    load(&format!("{ZONES} {text}")).locations.pop().unwrap()
}
