---
pets_base_image: "{{ lookup('env', 'PETS_BASE_IMAGE') }}"
pets_data: "{{ lookup('env', 'PETS_DATA') }}"
