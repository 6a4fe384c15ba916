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
  label: Own Signals Only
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
        origin=${origin} or None,
        device=${device},
        threads=${threads},
    )
  callbacks:
  - set_offset_hz(${offset_hz})

documentation: |-
  Publishes a verdict for each window (65,536 samples, 5.12 ms): a dictionary of sample_start, sample_count, label, name, probabilities and reason. Where there is no class, label is nil and reason is "no signal", "foreign" or "not finite".

  Model: a shipped one, ridge, a file from "fhadv train", or file.py:function.
  Live Source: when 0.2 s behind, skip samples and say how many. Otherwise the block waits and skips nothing.
  Carrier Offset: an error to take out, in Hz. FH Receiver's packets on the offset port set it too.
  Own Signals Only: a class only for a signal that hops as a class of the model's plan does. With No, every window gets one.

  Sample Rate (samples a second) and Origin (Hz from the stream's centre to the plan's 0 Hz): 0 follows the stream's tags, which SigMF Source and SDR Source set; a value overrules them. A stream that holds one whole band, such as an RTL-SDR's 2.4 MS/s, gets that band's classes.

file_format: 1
