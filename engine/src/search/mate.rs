//! An exhaustive search for short mates, which a policy may overlook or reach the long way round.

use shakmaty::{Chess, Move, Position};

use super::node::Proof;
use super::walk::Walk;

/// The main line of the quickest forced mate of at most `moves` moves that starts with one of
/// `candidates`.
pub(super) fn shortest_mate(
    walk: &mut Walk,
    position: &Chess,
    candidates: &[Move],
    moves: u8,
) -> Option<Vec<Move>> {
    let start = walk.len();
    (1..=moves).find_map(|moves| {
        candidates.iter().find_map(|&attack| {
            let mut next = position.clone();
            if moves == 1 {
                next.play_unchecked(attack);
                return next.is_checkmate().then(|| vec![attack]);
            }
            walk.play(&mut next, attack);
            let defence = longest_defence(walk, &next, moves - 1);
            walk.rewind(start);
            defence.map(|line| [vec![attack], line].concat())
        })
    })
}

/// The line that holds out longest, if every reply allows a mate within `moves` moves.
fn longest_defence(walk: &mut Walk, position: &Chess, moves: u8) -> Option<Vec<Move>> {
    if let Some(ending) = walk.ending(position) {
        return (ending == Proof::Loss(0)).then(Vec::new);
    }
    let start = walk.len();
    let mut longest = Vec::new();
    for reply in position.legal_moves() {
        let mut next = position.clone();
        walk.rewind(start);
        walk.play(&mut next, reply);
        if walk.ending(&next).is_some() {
            return None;
        }
        let mate = shortest_mate(walk, &next, &next.legal_moves(), moves)?;
        if mate.len() >= longest.len() {
            longest = [vec![reply], mate].concat();
        }
    }
    Some(longest)
}
