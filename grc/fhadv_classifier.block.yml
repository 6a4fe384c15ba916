id: fhadv_classifier

label: FH Classifier

category: '[fhadv]'

flags: [python]

parameters:
- id: model
  label: Model
  dtype: string
  default: compact
  options: [compact, vtcnn2, cldnn, resnet, compact-hardened]
- id: live
  label: Live Source
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
  hide: part
- id: offset_hz
  label: Carrier Offset (Hz)
  dtype: real
  default: '0'
  hide: part
- id: detect
  label: Presence Detector
  dtype: bool
  default: 'True'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
  hide: part
  category: Advanced
- id: sample_rate
  label: Sample Rate
  dtype: real
  default: '0'
  hide: part
  category: Advanced
- id: origin
  label: Origin (Hz)
  dtype: real
  default: '0'
  hide: part
  category: Advanced
- id: device
  label: Device
  dtype: string
  default: cpu
  hide: part
  category: Advanced
- id: threads
  label: Threads
  dtype: int
  default: '0'
  hide: part
  category: Advanced

inputs:
- domain: stream
  dtype: complex
- domain: message
  id: offset
  optional: true

outputs:
- domain: message
  id: verdicts
  optional: true

asserts:
- ${ sample_rate >= 0 }
- ${ threads >= 0 }

templates:
  imports: |-
    from gr_fhadv import blocks as fhadv
    from gr_fhadv.blocks import brief_errors; __name__ == "__main__" and brief_errors()
  make: |-
    fhadv.classifier(
        model=${model},
        live=${live},
        offset_hz=${offset_hz},
        detect=${detect},
        sample_rate=${sample_rate},
        origin=${origin},
        device=${device},
        threads=${threads},
    )
  callbacks:
  - set_offset_hz(${offset_hz})

documentation: |-
  Publishes a verdict for each window (65,536 samples, 5.12 ms): a dictionary of sample_start, sample_count, label (nil if there is no signal) and probabilities.

  Model: a shipped one, ridge, a file from "fhadv train", or file.py:function.
  Live Source: when 0.2 s behind, skip samples and say how many. Otherwise the block waits and skips nothing.
  Carrier Offset: an error to take out, in Hz. FH Receiver's packets on the offset port set it too.

  Sample Rate (samples a second; 0 is the plan's) and Origin (Hz from the stream's centre to the plan's 0 Hz) matter only if the stream has no rx_rate and fhadv_origin tags. SigMF Source and SDR Source set those.

file_format: 1
