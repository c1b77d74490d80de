height: 150
joints: [snout, nape, rump]
parts:
  body: {start: nape, end: rump, length: 45}
  head: {parent: body, start: nape, end: snout, length: 25}
