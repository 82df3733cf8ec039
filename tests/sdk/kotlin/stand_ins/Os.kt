// As Content.kt. A call that is newer than Build.VERSION.SDK_INT fails, as it would on a phone.
package android.os

object Build {
    object VERSION {
        @Volatile var SDK_INT = 34
    }

    object VERSION_CODES {
        const val Q = 29
        const val R = 30
    }
}

object BatteryManager {
    const val EXTRA_PRESENT = "present"
    const val EXTRA_LEVEL = "level"
    const val EXTRA_SCALE = "scale"
    const val EXTRA_PLUGGED = "plugged"
}

class PowerManager(private val headroom: Float = Float.NaN) {
    fun interface OnThermalStatusChangedListener {
        fun onThermalStatusChanged(status: Int)
    }

    @Volatile var isPowerSaveMode = false

    @Volatile var listener: OnThermalStatusChangedListener? = null

    fun addThermalStatusListener(added: OnThermalStatusChangedListener) {
        since(Build.VERSION_CODES.Q)
        listener = added
        added.onThermalStatusChanged(0)
    }

    fun removeThermalStatusListener(removed: OnThermalStatusChangedListener) {
        require(removed === listener)
        listener = null
    }

    fun getThermalHeadroom(forecastSeconds: Int): Float {
        since(Build.VERSION_CODES.R)
        require(forecastSeconds in 0..60)
        return headroom
    }

    private fun since(version: Int) {
        if (Build.VERSION.SDK_INT < version) throw NoSuchMethodError()
    }

    companion object {
        const val ACTION_POWER_SAVE_MODE_CHANGED = "android.os.action.POWER_SAVE_MODE_CHANGED"
    }
}
