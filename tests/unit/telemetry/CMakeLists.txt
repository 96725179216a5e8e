troupe_unit_test(spans_test SOURCES spans_test.c USES telemetry)

# For tests/e2e/test_monitoring.py.
add_executable(telemetry-driver driver.c)
target_link_libraries(telemetry-driver PRIVATE client telemetry)
