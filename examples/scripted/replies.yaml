# Fixed replies that stand in for a model in quickstart.yaml. They are the same whatever you ask:
#
#   troupe run examples/quickstart.yaml "Why is the sky blue?" --model script/examples/scripted/replies.yaml
teacher:
  - >-
    (scripted) Sunlight holds every colour. Air scatters short, blue waves far more than long, red
    ones. So blue light reaches you from the whole sky.
editor:
  - (scripted) The sky is blue because air scatters blue light the most.
