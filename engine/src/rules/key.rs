//! Recognising a position that has been seen before.

use shakmaty::{Chess, Position};

/// A hash that is equal for positions that count as repeated.
///
/// A few multiplications of whole bitboards cost less than keeping a Zobrist hash up to date.
#[inline]
pub fn key(position: &Chess) -> u64 {
    let board = position.board();
    let en_passant = position.legal_ep_square().map_or(0, |square| square as u64);
    // Castling rights lie on the corners, which leaves the middle bits for the rest.
    let state = position.castles().castling_rights().0
        | en_passant << 16
        | u64::from(position.turn().is_white()) << 32;
    [
        board.white().0,
        board.pawns().0,
        board.knights().0,
        board.bishops().0,
        board.rooks().0,
        board.queens().0,
        board.kings().0,
        state,
    ]
    .into_iter()
    .zip(ODD_CONSTANTS)
    .fold(0, |sum: u64, (word, constant)| {
        let product = u128::from(word ^ constant.rotate_left(29)) * u128::from(constant);
        sum.wrapping_add(product as u64 ^ (product >> 64) as u64)
    })
}

/// The fractional parts of the square roots of the first eight primes, made odd.
const ODD_CONSTANTS: [u64; 8] = [
    0x6a09_e667_f3bc_c909,
    0xbb67_ae85_84ca_a73b,
    0x3c6e_f372_fe94_f82b,
    0xa54f_f53a_5f1d_36f1,
    0x510e_527f_ade6_82d1,
    0x9b05_688c_2b3e_6c1f,
    0x1f83_d9ab_fb41_bd6b,
    0x5be0_cd19_137e_2179,
];

/// How often the last of `keys` came before, given its position's halfmove clock.
#[inline]
pub fn repeats(keys: &[u64], halfmoves: u32) -> usize {
    let reversible = keys
        .iter()
        .rev()
        .take((halfmoves as usize).saturating_add(1));
    let same_mover = reversible.step_by(2).skip(2);
    same_mover.filter(|&key| Some(key) == keys.last()).count()
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    fn visit(position: &Chess, depth: u32, seen: &mut HashMap<u64, Chess>) {
        let first = seen
            .entry(key(position))
            .or_insert_with(|| position.clone());
        assert_eq!(first, position);
        if depth > 0 {
            for m in position.legal_moves() {
                visit(&position.clone().play(m).unwrap(), depth - 1, seen);
            }
        }
    }

    #[test]
    fn keys_tell_apart_exactly_the_distinct_positions() {
        let mut seen = HashMap::new();
        visit(&Chess::new(), 3, &mut seen);
        // 1, 20, 400 and 5,362 distinct positions lie 0 to 3 plies from the start.
        assert_eq!(seen.len(), 1 + 20 + 400 + 5362);
    }
}
