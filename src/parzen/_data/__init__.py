"""From what users hand over to the rows and coordinates that everything else works on.

Every argument comes in through `arguments`: X by way of `tables`, then `targets` and `parameters`.
`rows` holds the result, `features` maps it to the engine's coordinates, and `holdout` splits it.
"""
