"""Kinds of record and entities: finding them, and judging each record on its own group's scale."""
