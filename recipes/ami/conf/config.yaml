defaults:
  - meetings
  - _self_

corpus:
  script: ami
  options:
    microphone: headset  # the mix of all headsets; or distant, the first microphone of the first array
    url: https://groups.inf.ed.ac.uk/ami/AMICorpusMirror/amicorpus
    references_url: https://github.com/BUTSpeechFIT/AMI-diarization-setup/archive/refs/heads/main.zip

score:
  collar_seconds: 0.0
  skip_overlap: false
