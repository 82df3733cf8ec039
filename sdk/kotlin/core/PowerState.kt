package edgespec

/** Readings that only the app can get. One that is null or NaN keeps its last value, and -1 withdraws a percentage. */
data class PowerState(
    val onBattery: Boolean? = null,
    val batteryPercent: Double? = null,
    val lowPower: Boolean? = null,
    val watts: Double? = null,
    val temperatureC: Double? = null,
    val thermalStatus: Int? = null,
    val thermalHeadroom: Double? = null,
) {
    internal fun asJson(): Json = mapOf<String, Any?>(
        "on_battery" to onBattery,
        "battery_percent" to batteryPercent,
        "low_power" to lowPower,
        "watts" to watts,
        "temperature_c" to temperatureC,
        "android_thermal_status" to thermalStatus,
        "android_thermal_headroom" to thermalHeadroom,
    ).filterValues { it !is Double || it.isFinite() }
}
