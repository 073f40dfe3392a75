type: [string, array]
items: {type: string}
