# Lengths are typical of the 150-pixel people in LSP and Image Parse.
# Mask labels are PASCAL-Person-Part's, whose lower limbs include the hands and feet.
height: 150
joints: [head_top, neck, left_shoulder, right_shoulder, left_elbow, right_elbow, left_wrist,
         right_wrist, left_hip, right_hip, left_knee, right_knee, left_ankle, right_ankle]
mirror:
  - [left_shoulder, right_shoulder]
  - [left_elbow, right_elbow]
  - [left_wrist, right_wrist]
  - [left_hip, right_hip]
  - [left_knee, right_knee]
  - [left_ankle, right_ankle]
reference: [left_shoulder, right_hip]
parts:
  torso: {start: [left_shoulder, right_shoulder], end: [left_hip, right_hip], length: 45, width: 20, mask_label: 2, reach: 1.15}
  head: {parent: torso, start: neck, end: head_top, length: 20.5, mask_label: 4, reach: 1.05}
  left_upper_arm: {parent: torso, start: left_shoulder, end: left_elbow, length: 25, mask_label: 6}
  right_upper_arm: {parent: torso, start: right_shoulder, end: right_elbow, length: 25, mask_label: 6}
  left_lower_arm: {parent: left_upper_arm, start: left_elbow, end: left_wrist, length: 24, mask_label: 1, reach: 1.3}
  right_lower_arm: {parent: right_upper_arm, start: right_elbow, end: right_wrist, length: 24, mask_label: 1, reach: 1.3}
  left_upper_leg: {parent: torso, start: left_hip, end: left_knee, length: 35, mask_label: 5}
  right_upper_leg: {parent: torso, start: right_hip, end: right_knee, length: 35, mask_label: 5}
  left_lower_leg: {parent: left_upper_leg, start: left_knee, end: left_ankle, length: 38, mask_label: 3, reach: 1.12}
  right_lower_leg: {parent: right_upper_leg, start: right_knee, end: right_ankle, length: 38, mask_label: 3, reach: 1.12}
