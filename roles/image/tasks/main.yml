---
- name: Make sure that the registry has the image
  kubetrain.core.container_image:
    repository: "{{ image_repository }}"
    tags: "{{ image_tags }}"
    context: "{{ image_context }}"
    containerfile: "{{ image_containerfile }}"
    build_args: "{{ image_build_args }}"
    build_secrets: "{{ image_build_secrets }}"
    target: "{{ image_target }}"
    platform: "{{ image_platform }}"
    pull: "{{ image_pull }}"
    force: "{{ image_force }}"
    engine: "{{ image_engine }}"
    source: "{{ image_source }}"
    username: "{{ image_username }}"
    password: "{{ image_password }}"
    logins: "{{ image_logins }}"
    validate_certs: "{{ image_validate_certs }}"
    ca_cert: "{{ image_ca_cert }}"
  register: image_result
