//! `max=auto`.

mod back_end;
mod bounds;
mod cases;
mod misses;
mod random;
mod scenario;
mod score;
mod sharing;
mod simulation;
mod table;
mod targets;
