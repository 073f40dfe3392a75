title: a name of at most 100 letters, digits, dots, dashes and underscores, starting with a letter or digit
type: string
pattern: '^[^\W_][\w.-]{0,99}$'
