# 3D-Speaker's CAM++ (Apache-2.0), the embedder of the ready model `pretrained`.
defaults: [default, _self_]
hub: csukuangfj/speaker-embedding-models/3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx
