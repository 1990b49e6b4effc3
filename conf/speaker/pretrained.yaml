# WeSpeaker's ResNet34, trained on VoxCeleb2 (CC BY 4.0).
defaults: [default, _self_]
hub: Wespeaker/wespeaker-voxceleb-resnet34-LM/voxceleb_resnet34_LM.onnx
