defaults:
  - meetings
  - _self_

corpus:
  script: alimeeting
  channel: 1  # of the array's eight
  options:
    url: https://speech-lab-share-data.oss-cn-shanghai.aliyuncs.com/AliMeeting/openlr  # spelled so

score:
  collar_seconds: 0.25  # papers also give 0
  skip_overlap: false
