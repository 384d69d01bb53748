//! The evaluator that needs no training: it counts pieces, and tries forcing moves first.

use shakmaty::{Chess, Move, Position, Role, attacks};

use super::{Evaluator, squash};

/// A lead of this many pawns is one logit of winning, the scale on which networks are trained.
const PAWNS_PER_LOGIT: f32 = 3.0;
/// What a move's logit gains for each pawn that it seems to win, and for giving check.
const LOGIT_PER_PAWN: f32 = 0.25;
const CHECK_LOGIT: f32 = 1.5;

pub struct Material;

impl Evaluator for Material {
    fn value(&self, position: &Chess) -> f32 {
        let lead = |role| position.our(role).count() as f32 - position.their(role).count() as f32;
        let pawns: f32 = Role::ALL.into_iter().map(|r| lead(r) * worth(r)).sum();
        squash(pawns / PAWNS_PER_LOGIT)
    }

    fn policy(&self, position: &Chess, moves: &[Move], logits: &mut [f32]) {
        for (logit, &m) in logits.iter_mut().zip(moves) {
            let gain = m.capture().map_or(0.0, worth) + m.promotion().map_or(0.0, worth);
            let check = f32::from(checks_directly(position, m));
            *logit = gain * LOGIT_PER_PAWN + check * CHECK_LOGIT;
        }
    }
}

fn worth(role: Role) -> f32 {
    match role {
        Role::Pawn => 1.0,
        Role::Knight | Role::Bishop => 3.0,
        Role::Rook => 5.0,
        Role::Queen => 9.0,
        Role::King => 0.0,
    }
}

fn checks_directly(position: &Chess, m: Move) -> bool {
    let piece = m.promotion().unwrap_or(m.role()).of(position.turn());
    attacks::attacks(m.to(), piece, position.board().occupied())
        .intersects(position.their(Role::King))
}
