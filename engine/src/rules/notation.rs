//! Positions as FEN and moves as UCI text.

use shakmaty::fen::Fen;
use shakmaty::uci::UciMove;
use shakmaty::{CastlingMode, Chess, EnPassantMode, Move};

#[derive(Debug, thiserror::Error)]
pub enum RulesError {
    #[error("{fen:?} is not a position of standard chess ({reason}). Check the FEN.")]
    Fen { fen: String, reason: String },
    #[error("{text:?} is not a legal move in {fen}. Write moves as e2e4 or e7e8q.")]
    IllegalMove { text: String, fen: String },
}

/// Reads a FEN, whose move counters may be left out, as in EPD.
pub fn parse_fen(text: &str) -> Result<Chess, RulesError> {
    let refuse = |reason: String| RulesError::Fen {
        fen: excerpt(text),
        reason,
    };
    let fields: Vec<&str> = text.split_whitespace().collect();
    if fields.len() < 2 {
        return Err(refuse("it needs a board and a side to move".into()));
    }
    let parsed = Fen::from_ascii(fields.join(" ").as_bytes()).map_err(|e| refuse(e.to_string()))?;
    // Test suites hold checks that no move could have given. Moves are generated rightly in those,
    // but for en passant.
    let lenient = parsed.as_setup().ep_square.is_none();
    match parsed.into_position(CastlingMode::Standard) {
        Err(error) if lenient => error.ignore_impossible_check(),
        checked => checked,
    }
    .map_err(|e| refuse(e.to_string()))
}

/// The FEN of `position`, with an en passant square only where the capture is legal.
pub fn fen(position: &Chess) -> String {
    Fen::from_position(position, EnPassantMode::Legal).to_string()
}

/// Reads a move that must be legal in `position`.
pub fn parse_move(position: &Chess, text: &str) -> Result<Move, RulesError> {
    UciMove::from_ascii(text.as_bytes())
        .ok()
        .and_then(|parsed| parsed.to_move(position).ok())
        .ok_or_else(|| RulesError::IllegalMove {
            text: excerpt(text),
            fen: fen(position),
        })
}

/// A move as UCI writes it: castling is the king's step of two squares.
pub fn uci(m: Move) -> UciMove {
    UciMove::from_standard(m)
}

fn excerpt(text: &str) -> String {
    text.chars().take(120).collect()
}
