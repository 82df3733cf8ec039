// Stand-ins for the few members of Android's classes that the adapter uses, with Android's values.
package android.content

import android.content.res.Configuration

abstract class Context {
    abstract val applicationContext: Context
    abstract fun getSystemService(name: String): Any?
    abstract fun registerReceiver(receiver: BroadcastReceiver?, filter: IntentFilter): Intent?
    abstract fun unregisterReceiver(receiver: BroadcastReceiver)
    abstract fun registerComponentCallbacks(callback: ComponentCallbacks)
    abstract fun unregisterComponentCallbacks(callback: ComponentCallbacks)

    companion object {
        const val POWER_SERVICE = "power"
    }
}

abstract class BroadcastReceiver {
    abstract fun onReceive(context: Context, intent: Intent)
}

class Intent(val action: String?, private val extras: Map<String, Any> = emptyMap()) {
    fun getIntExtra(name: String, default: Int) = extras[name] as Int? ?: default
    fun getBooleanExtra(name: String, default: Boolean) = extras[name] as Boolean? ?: default

    companion object {
        const val ACTION_BATTERY_CHANGED = "android.intent.action.BATTERY_CHANGED"
    }
}

class IntentFilter(action: String) {
    private val actions = mutableSetOf<String?>(action)

    fun addAction(action: String) {
        actions += action
    }

    fun hasAction(action: String?) = action in actions
}

interface ComponentCallbacks {
    fun onConfigurationChanged(configuration: Configuration)
    fun onLowMemory()
}

interface ComponentCallbacks2 : ComponentCallbacks {
    fun onTrimMemory(level: Int)

    companion object {
        const val TRIM_MEMORY_RUNNING_LOW = 10
        const val TRIM_MEMORY_RUNNING_CRITICAL = 15
        const val TRIM_MEMORY_UI_HIDDEN = 20
        const val TRIM_MEMORY_BACKGROUND = 40
    }
}
