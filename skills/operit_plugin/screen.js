/* METADATA
{
  "name": "acb_screen",
  "display_name": { "en": "Screen anchors", "zh": "屏幕锚点" },
  "description": {
    "en": "Read the phone's screen in few tokens.",
    "zh": "用很少的 token 读取手机屏幕。"
  },
  "enabledByDefault": true,
  "tools": [
    {
      "name": "get_anchors",
      "description": {
        "en": "Use in place of get_page_info. Gives the app, then one line for each control or text: index|class|label|[left,top][right,bottom]|flags (c clickable, s scrollable, e editable, r slider, p password). Tap by bounds.",
        "zh": "代替 get_page_info。先给出应用，再每行一个控件或一段文字：序号|类名|文字|[左,上][右,下]|标志（c 可点击，s 可滚动，e 可输入，r 滑块，p 密码框）。按坐标点击。"
      },
      "parameters": []
    }
  ]
}
*/

const { plain, prune } = require("./anchors.js");

async function get_anchors() {
  const empty = getLang().toLowerCase().startsWith("zh")
    ? "这一屏没有文字，也没有控件。请试试截图。"
    : "The screen shows no text and no control. Try a screenshot.";
  const { packageName, activityName, uiElements } = await Tools.UI.getPageInfo();
  const lines = prune(uiElements);
  return [plain(`${packageName} ${activityName}`), ...(lines.length ? lines : [empty])].join("\n");
}

exports.get_anchors = get_anchors;
