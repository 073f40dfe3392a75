description: >-
  Lines that you have put in private task content, which each model is asked to finish before its
  first run. Each needs 32 letters and digits, and should end with a random UUID.
type: [string, array]
items: {type: string}
