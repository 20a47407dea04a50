//! A conn limit's parameters for its queue and for `max=auto`.

use limit_traffic_core::internal::parameters::{DEFAULT_QUEUE_TIMEOUT, MAX, QUEUE, parse_priority};
use limit_traffic_core::internal::{Bounds, Order};

use super::parameters::{Parameter, ParameterSpec, choose, optional};
use crate::{ConfigError, QueueSpec, Value};

#[derive(Default)]
pub struct WrittenQueue {
    /// `max=auto` sets them before the table is read.
    pub bounds: Option<Bounds>,
    pub spec: Option<QueueSpec>,
}

#[rustfmt::skip]
pub const PARAMETERS: &[ParameterSpec<WrittenQueue>] = &[
    optional(&["queue="], |written, room, input| {
        let room = match room.value.has_variables() {
            true => Value::Variable(input.compile(&room.value)?),
            false => Value::Constant(room.expect("queue length", QUEUE.form, |text| QUEUE.parse(text))?),
        };
        let (timeout, priority) = (DEFAULT_QUEUE_TIMEOUT, Value::Constant(0));
        written.spec = Some(QueueSpec { room, timeout, priority, fair: None, order: Order::Fifo });
        Ok(())
    }),
    optional(&["queue_timeout="], |written, timeout, _| {
        written.spec_for(timeout)?.timeout = timeout.period("queue timeout")?.length();
        Ok(())
    }),
    optional(&["priority="], |written, priority, input| {
        written.spec_for(priority)?.priority = priority.compile(input, "priority", parse_priority)?;
        Ok(())
    }),
    optional(&["fair="], |written, fair, input| {
        let spec = written.spec_for(fair)?;
        // Without a variable, all requests would be one client's, and the parameter would do nothing.
        fair.expect("key", "text with a variable", |_| fair.value.has_variables().then_some(()))?;
        spec.fair = Some(input.compile(&fair.value)?);
        Ok(())
    }),
    optional(&["order="], |written, order, _| {
        let parse = |text: &[u8]| choose(text, &[("fifo", Order::Fifo), ("adaptive", Order::Adaptive)]);
        written.spec_for(order)?.order = order.expect("order", "\"fifo\" or \"adaptive\"", parse)?;
        Ok(())
    }),
    optional(&["ceiling="], |written, ceiling, _| {
        written.bounds_for(ceiling)?.ceiling = ceiling.expect("ceiling", MAX.form, |text| MAX.parse(text))?;
        Ok(())
    }),
    optional(&["floor="], |written, floor, _| {
        let bounds = written.bounds_for(floor)?;
        let parse = |text: &[u8]| MAX.parse(text).filter(|floor| *floor <= bounds.ceiling);
        bounds.floor = floor.expect("floor", "from 1 to the \"ceiling\", which is 1000 by default", parse)?;
        Ok(())
    }),
];

impl WrittenQueue {
    fn spec_for(&mut self, parameter: &Parameter) -> Result<&mut QueueSpec, ConfigError> {
        self.spec.as_mut().ok_or_else(|| parameter.needs("queue"))
    }

    fn bounds_for(&mut self, parameter: &Parameter) -> Result<&mut Bounds, ConfigError> {
        self.bounds.as_mut().ok_or_else(|| parameter.needs("max=auto"))
    }
}
