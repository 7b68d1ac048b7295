add_host_code(filters ${fused_maths})
