//! Takes the wanted fields, and the usage, from each JSON document of a reply.

use super::meter::Meter;
use crate::buffer::Buffer;
use crate::field::{Field, LONGEST_FIELD};
use crate::json::{Kind, Visitor};

pub struct Reader<'a> {
    pub fields: &'a mut [Field<'a>],
    pub meter: Meter,
    pub is_metering: bool,
    /// Whether the document is a list of events, as Gemini streams them.
    pub is_list: bool,
    /// A field's next value. The field keeps its last one until this is whole.
    value: Buffer<LONGEST_FIELD>,
    is_in_field: bool,
}

impl<'a> Reader<'a> {
    pub fn new(fields: &'a mut [Field<'a>], is_metering: bool) -> Self {
        let (meter, value) = Default::default();
        Self { fields, meter, is_metering, is_list: false, value, is_in_field: false }
    }

    /// The depth within the event, unless the value is the list of events itself.
    fn in_event(&self, depth: usize) -> Option<usize> {
        depth.checked_sub(self.is_list.into())
    }
}

impl Visitor for Reader<'_> {
    const IS_STRICT: bool = false;

    fn name(&mut self, depth: usize, name: &[u8], length: usize) {
        let Some(depth) = self.in_event(depth) else { return };
        for field in self.fields.iter_mut() {
            if field.next_member(depth).is_some_and(|wanted| wanted.as_bytes() == name) {
                field.follow(depth);
            }
        }
        if self.is_metering {
            self.meter.name(depth, name, length);
        }
    }

    fn ignores_member(&self) -> bool {
        self.fields.is_empty() && self.meter.ignores_member()
    }

    fn forget_member(&mut self) {
        self.meter.forget_member();
    }

    fn begin(&mut self, depth: usize, kind: Kind, _: u64) -> bool {
        if depth == 0 {
            self.is_list = kind == Kind::Array;
        }
        let Some(depth) = self.in_event(depth) else { return true };
        if depth == 0 {
            self.fields.iter_mut().for_each(Field::leave);
            self.meter.forget_event();
        }
        let mut is_wanted = self.is_metering && self.meter.begin(depth, kind);
        self.is_in_field = false;
        for field in self.fields.iter_mut() {
            is_wanted |= kind == Kind::Object && field.is_below(depth);
            if field.is_at(depth) && kind.is_container() {
                field.clear();
            } else if field.is_at(depth) {
                self.is_in_field = true;
                self.value.clear();
            }
        }
        is_wanted || self.is_in_field
    }

    #[inline]
    fn text(&mut self, piece: &[u8]) {
        if self.is_in_field {
            self.value.push(piece);
        }
        self.meter.text(piece);
    }

    fn end(&mut self, depth: usize, kind: Kind, _: u64) {
        let Some(depth) = self.in_event(depth) else { return };
        if std::mem::take(&mut self.is_in_field) {
            for field in self.fields.iter_mut().filter(|field| field.is_at(depth)) {
                field.clear();
                field.push(self.value.whole().unwrap_or_default());
            }
        }
        self.meter.end(depth, kind);
    }
}
