"""From a note to a record: code finds the candidates, and the verifier settles close calls."""
