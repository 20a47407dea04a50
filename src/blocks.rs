//! The end of each block, and of the whole configuration.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fmt;
use std::rc::Rc;

use limit_traffic_config::{Block, Position, Reviewer, Stage, Word};
use limit_traffic_engine::Engine;
use limit_traffic_nginx::{Conf, ConfError, EventLoop, Level, Phase, StreamConf, StreamHooks};

use crate::conf::{Loaded, LocationConf, MainConf, Merge, OurModule, Reading};
use crate::loader::to_conf_error;
use crate::runtime::WorkerRuntime;
use crate::variables::Variable;

/// Notes that `child` inherits from `parent`.
pub fn merge(main: &MainConf, parent: &LocationConf, child: &LocationConf, is_inner_block: bool) {
    let (parent, child) = (Rc::clone(&parent.merged), Rc::clone(&child.merged));
    main.reading.borrow_mut().merges.push(Merge { parent, child, is_inner_block });
}

pub fn merge_location<M: OurModule>(conf: Conf<'_, M>, main: &MainConf, parent: &LocationConf, child: &LocationConf) {
    let serves_api = |level: &LocationConf| level.merged.level.borrow().serves_api();
    if serves_api(child) || (conf.is_inner_block() && serves_api(parent)) {
        conf.serve_content();
    }
    merge(main, parent, child, conf.is_inner_block());
}

/// Returns the phases that some limit needs. The others cost nothing.
pub fn end_http<M: OurModule>(conf: Conf<'_, M>, main: &MainConf) -> Result<Vec<Phase>, ConfError> {
    let mut reading = main.reading.borrow_mut();
    for name in conf.undefined_variables() {
        if let Some(variable) = Variable::on_demand(&name, &reading.told.zone_variables).transpose()? {
            conf.add_variable(&String::from_utf8_lossy(&name), variable)?;
        }
    }
    reading.other_servers = conf.other_servers().into_iter().map(|server| Rc::clone(&server.merged)).collect();
    reading.derived_variables = conf.derived_variables().into_iter().collect();

    let needs = reading.builder.needs(Block::Http);
    let phases = [
        // A bandwidth limit acts on the response, but must hear of a request before `return` can answer it.
        (Phase::Rewrite, needs.phases.contains(&Stage::Rewrite) || needs.pacing),
        (Phase::Body, needs.bodies),
        (Phase::Access, needs.phases.contains(&Stage::Access)),
        (Phase::PreContent, needs.phases.contains(&Stage::PreContent)),
        (Phase::Log, needs.log),
    ];
    Ok(phases.into_iter().filter(|(_, is_needed)| *is_needed).map(|(phase, _)| phase).collect())
}

pub fn end_stream<M: OurModule>(conf: StreamConf<'_, M>, main: &MainConf) -> Result<StreamHooks, ConfError> {
    let reading = main.reading.borrow();
    for name in conf.undefined_variables() {
        if let Some(variable) = Variable::in_stream(&name, &reading.told.zone_variables).transpose()? {
            conf.add_variable(&name, variable)?;
        }
    }
    let needs = reading.builder.needs(Block::Stream);
    let content = needs.phases.contains(&Stage::PreContent) || needs.pacing;
    Ok(StreamHooks { access: needs.phases.contains(&Stage::Access), content, log: needs.log })
}

/// Checks the configuration as a whole, and makes its engine.
pub fn finish(event_loop: EventLoop, main: &MainConf) -> Result<(), ConfError> {
    let Reading { builder, told, merges, other_servers, derived_variables } = main.reading.take();
    let config = builder.finish(&mut Review { event_loop, derived_variables }).map_err(to_conf_error)?;
    for Merge { parent, child, is_inner_block } in &merges {
        let mut level = child.level.borrow_mut();
        level.inherit(&parent.level.borrow(), &config, *is_inner_block);
        let location = level.location(&config).map_err(to_conf_error)?;
        child.location.get_or_init(|| location);
    }
    for server in other_servers {
        server.level.borrow().check_other_server(&config).map_err(to_conf_error)?;
    }
    let engine = Engine::new(Rc::new(config), Rc::new(WorkerRuntime(event_loop)))
        .map_err(|error| ConfError::Message(format!("no memory to share between workers ({error})")))?;
    main.loaded.get_or_init(|| Loaded {
        engine: Rc::new(engine),
        templates: told.templates,
        unplanned: RefCell::new(merges.into_iter().map(|merge| merge.child).collect()),
        open_zones: Cell::new(0),
        has_joined: Cell::new(false),
    });
    Ok(())
}

struct Review {
    event_loop: EventLoop,
    derived_variables: HashSet<Vec<u8>>,
}

impl Reviewer for Review {
    fn is_derived_variable(&self, name: &Word) -> bool {
        self.derived_variables.contains(&**name)
    }

    fn warn(&mut self, position: &Position, message: fmt::Arguments<'_>) {
        self.event_loop.log().write(Level::Warn, format_args!("{message} in {position}"));
    }
}
