//! Remembers what each open container means to a visitor.

/// No path that has a meaning is longer than this.
const LEVELS: usize = 16;

/// The place of the value at each depth. Deeper values all have the default place.
#[derive(Default)]
pub struct Trail<Place>([Place; LEVELS]);

impl<Place: Copy + Default> Trail<Place> {
    pub fn get(&self, depth: usize) -> Place {
        self.0.get(depth).copied().unwrap_or_default()
    }

    pub fn parent(&self, depth: usize) -> Place {
        self.get(depth.wrapping_sub(1))
    }

    pub fn set(&mut self, depth: usize, place: Place) {
        if let Some(level) = self.0.get_mut(depth) {
            *level = place;
        }
    }
}
