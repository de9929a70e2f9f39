"""Initial guesses that need none: factorization, submap alignment and multilateration."""
