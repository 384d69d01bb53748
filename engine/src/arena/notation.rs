//! A game's moves as PGN writes them.

use shakmaty::Position;
use shakmaty::san::SanPlus;

use crate::rules::Game;

/// The export format allows 79 characters a line.
const LINE: usize = 79;

/// Numbered moves in standard algebraic notation, then `result`.
pub fn movetext(game: &Game, result: &str) -> String {
    let mut position = game.start().clone();
    let mut text = String::new();
    let mut line_start = 0;
    let mut write = |token: &str| {
        if text.len() - line_start + 1 + token.len() > LINE {
            text.push('\n');
            line_start = text.len();
        } else if !text.is_empty() {
            text.push(' ');
        }
        text.push_str(token);
    };
    for (ply, &played) in game.moves().iter().enumerate() {
        let (number, white) = (position.fullmoves(), position.turn().is_white());
        let san = SanPlus::from_move_and_play_unchecked(&mut position, played);
        write(&match (white, ply) {
            (true, _) => format!("{number}. {san}"),
            (false, 0) => format!("{number}... {san}"),
            (false, _) => san.to_string(),
        });
    }
    write(result);
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_game_that_black_starts_is_numbered_from_its_position() {
        let fen = "rnbqkbnr/pppppppp/8/8/8/5P2/PPPPP1PP/RNBQKBNR b KQkq - 0 7";
        let mut game = Game::from_fen(fen).unwrap();
        for text in ["e7e5", "g2g4", "d8h4"] {
            game.play_uci(text).unwrap();
        }
        assert_eq!(movetext(&game, "0-1"), "7... e5 8. g4 Qh4# 0-1");
    }
}
