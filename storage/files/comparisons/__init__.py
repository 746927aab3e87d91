"""Interprets a `Table` as comparisons.

`reader` is the entry point. It passes ballots to `preflib` and a win matrix to `counts`. Any other
table goes through three stages:

1. `columns` resolves the user's `options` and nested fields. `detection` derives a `layout` from
   the names, with `pair_layouts`, `order_layouts` and the vocabulary in `column_names`.
2. `pairs` or `orders` turns the rows into answers. For pairs, `outcomes` selects the columns that
   say who won, `verdicts` and `scales` interpret their values, and `perspective` handles tables
   written from one side. For orders, `lists` splits the cells and `choices` finds chosen items.
3. `log_builder` expands `counts`, and adds the optional `details` and `extra_columns`.

If a table cannot be read, `hints` and `meanings` propose the options that fit its values.
"""
