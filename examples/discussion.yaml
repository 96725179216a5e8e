# A moderator chooses who speaks next, for at most eight rounds. Then a secretary writes it up.
#
#   troupe run examples/discussion.yaml "Should we move from weekly to daily releases?"
name: discussion
model: anthropic/claude-haiku-4-5
budget: 1.00
agents:
  moderator:
    instructions: |
      You chair a discussion of the task. Choose the speaker who can best move it on, and put one
      question to them. Choose nobody once each has been heard and nothing new is being said.
    output_schema:
      type: object
      additionalProperties: false
      required: [question, next]
      properties:
        question: {type: string}
        next: {type: string, enum: [engineer, operator, sceptic, nobody]}
  engineer:
    instructions: Answer the moderator in 100 words, as the person who would build it.
  operator:
    instructions: Answer the moderator in 100 words, as the person who would be on call for it.
  sceptic:
    instructions: Answer the moderator in 100 words. Find the weakest assumption made so far.
  secretary:
    instructions: Write down what was agreed, what is still disputed, and a recommendation.
steps:
  - repeat:
      steps:
        - moderator
        - route:
            agent: moderator
            field: next
            cases: {engineer: [engineer], operator: [operator], sceptic: [sceptic], nobody: []}
      until: {agent: moderator, field: next, equals: nobody}
      max: 8
      on_max: continue
  - secretary
