// The page's own words. German, Spanish and Arabic are model-translated, and no
// native speaker has checked them. Captions, numbers and dates in blocks come
// finished from the backend.

export const languages = { en: "English", de: "Deutsch", es: "Español", ar: "العربية" };

// Each row is in the order of languages.
const words = {
  product: ["Trading assistant", "Handelsassistent", "Asistente de trading", "مساعد التداول"],
  signInHint: ["Open a link that the backend printed, or enter its code.", "Öffnen Sie einen Link, den das Backend ausgegeben hat, oder geben Sie den Code ein.", "Abre un enlace que haya mostrado el servidor o introduce su código.", "افتح رابطًا طبعه الخادم أو أدخل رمزه."],
  code: ["Access code", "Zugangscode", "Código de acceso", "رمز الدخول"],
  signIn: ["Sign in", "Anmelden", "Iniciar sesión", "تسجيل الدخول"],
  signOut: ["Sign out", "Abmelden", "Cerrar sesión", "تسجيل الخروج"],
  account: ["Account", "Konto", "Cuenta", "الحساب"],
  language: ["Language", "Sprache", "Idioma", "اللغة"],
  conversations: ["Conversations", "Unterhaltungen", "Conversaciones", "المحادثات"],
  newChat: ["New conversation", "Neue Unterhaltung", "Nueva conversación", "محادثة جديدة"],
  untitled: ["Untitled", "Ohne Titel", "Sin título", "بلا عنوان"],
  more: ["Show more", "Mehr anzeigen", "Mostrar más", "عرض المزيد"],
  earlier: ["Earlier messages", "Frühere Nachrichten", "Mensajes anteriores", "رسائل أقدم"],
  closeMenu: ["Close the menu", "Menü schließen", "Cerrar el menú", "إغلاق القائمة"],
  skip: ["Skip to the question", "Zur Frage springen", "Ir a la pregunta", "الانتقال إلى السؤال"],
  loading: ["Loading…", "Wird geladen …", "Cargando…", "جارٍ التحميل…"],
  rename: ["Rename", "Umbenennen", "Cambiar el nombre", "إعادة التسمية"],
  newTitle: ["Name of the conversation", "Name der Unterhaltung", "Nombre de la conversación", "اسم المحادثة"],
  delete: ["Delete", "Löschen", "Eliminar", "حذف"],
  confirmDelete: ["Delete this conversation for good?", "Diese Unterhaltung endgültig löschen?", "¿Eliminar esta conversación para siempre?", "هل تريد حذف هذه المحادثة نهائيًا؟"],
  save: ["Save", "Speichern", "Guardar", "حفظ"],
  cancel: ["Cancel", "Abbrechen", "Cancelar", "إلغاء"],
  welcome: ["What would you like to know?", "Was möchten Sie wissen?", "¿Qué quieres saber?", "ماذا تريد أن تعرف؟"],
  suggestBalance: ["What is my balance?", "Wie hoch ist mein Kontostand?", "¿Cuál es mi saldo?", "ما هو رصيدي؟"],
  suggestPositions: ["Show my open positions", "Meine offenen Positionen", "Muestra mis posiciones abiertas", "اعرض صفقاتي المفتوحة"],
  suggestMonth: ["How did I trade this month?", "Wie lief mein Handel diesen Monat?", "¿Cómo he operado este mes?", "كيف كان تداولي هذا الشهر؟"],
  suggestTerm: ["What is a margin call?", "Was ist ein Margin Call?", "¿Qué es una llamada de margen?", "ما هو نداء الهامش؟"],
  placeholder: ["Ask about your account", "Fragen Sie zu Ihrem Konto", "Pregunta sobre tu cuenta", "اسأل عن حسابك"],
  send: ["Send", "Senden", "Enviar", "إرسال"],
  stop: ["Stop", "Anhalten", "Detener", "إيقاف"],
  askAgain: ["Ask again", "Erneut fragen", "Preguntar de nuevo", "اسأل مجددًا"],
  noData: ["No data", "Keine Daten", "Sin datos", "لا توجد بيانات"],
  scrollHint: ["Scroll sideways for more columns", "Für weitere Spalten seitlich scrollen", "Desplázate a los lados para ver más columnas", "مرّر جانبيًا لعرض أعمدة أخرى"],
  disclaimer: ["AI answers can be wrong and are not investment advice.", "KI-Antworten können falsch sein und sind keine Anlageberatung.", "Las respuestas de la IA pueden ser erróneas y no son asesoramiento de inversión.", "قد تكون إجابات الذكاء الاصطناعي خاطئة وليست نصيحة استثمارية."],
  voteUp: ["Helpful", "Hilfreich", "Útil", "مفيد"],
  voteDown: ["Not helpful", "Nicht hilfreich", "No es útil", "غير مفيد"],

  "status.sending": ["Sending…", "Wird gesendet …", "Enviando…", "جارٍ الإرسال…"],
  "status.thinking": ["Thinking…", "Denkt nach …", "Pensando…", "جارٍ التفكير…"],
  "status.slow": ["This is taking longer than usual…", "Das dauert länger als üblich …", "Está tardando más de lo habitual…", "يستغرق هذا وقتًا أطول من المعتاد…"],
  "status.reconnecting": ["Reconnecting…", "Verbindung wird wiederhergestellt …", "Reconectando…", "جارٍ إعادة الاتصال…"],
  "status.cancelled": ["Stopped. This answer is incomplete.", "Angehalten. Diese Antwort ist unvollständig.", "Detenida. Esta respuesta está incompleta.", "تم الإيقاف. هذه الإجابة غير مكتملة."],
  "status.failed": ["The assistant could not finish this answer.", "Der Assistent konnte diese Antwort nicht abschließen.", "El asistente no pudo terminar esta respuesta.", "تعذّر على المساعد إكمال هذه الإجابة."],
  "status.unanswered": ["This question was not answered.", "Diese Frage wurde nicht beantwortet.", "Esta pregunta no se respondió.", "لم تتم الإجابة عن هذا السؤال."],

  tool: ["Platform data", "Plattformdaten", "Datos de la plataforma", "بيانات المنصة"],
  "tool.get_account_balance": ["Account balance", "Kontostand", "Saldo de la cuenta", "رصيد الحساب"],
  "tool.get_account_info": ["Account details", "Kontodaten", "Datos de la cuenta", "تفاصيل الحساب"],
  "tool.get_open_trades": ["Open positions", "Offene Positionen", "Posiciones abiertas", "الصفقات المفتوحة"],
  "tool.get_trades_history": ["Trade history", "Handelshistorie", "Historial de operaciones", "سجل التداول"],
  "tool.get_symbol": ["Instrument", "Instrument", "Instrumento", "الأداة المالية"],

  // A banner says what failed, by the kind of task, and then why, by the error's code.
  "failed.send": ["Your question was not sent.", "Ihre Frage wurde nicht gesendet.", "Tu pregunta no se ha enviado.", "لم يُرسل سؤالك."],
  unconfirmed: ["Your question is not confirmed.", "Ihre Frage ist nicht bestätigt.", "Tu pregunta no está confirmada.", "لم يتأكد استلام سؤالك."],
  "failed.stop": ["The assistant may still be answering.", "Der Assistent antwortet möglicherweise noch.", "Puede que el asistente siga respondiendo.", "ربما ما زال المساعد يجيب."],
  "failed.vote": ["Your vote is not saved.", "Ihre Bewertung ist nicht gespeichert.", "Tu valoración no se ha guardado.", "لم يُحفظ تقييمك."],
  "failed.signOut": ["You are still signed in.", "Sie sind noch angemeldet.", "Tu sesión sigue abierta.", "ما زلت مسجّل الدخول."],
  retrying: ["Trying again…", "Neuer Versuch folgt …", "Reintentando…", "جارٍ إعادة المحاولة…"],
  retryNow: ["Try now", "Jetzt versuchen", "Intentar ahora", "حاول الآن"],

  "error.bad_request": ["The text was refused. It may be too long.", "Der Text wurde abgelehnt. Er ist womöglich zu lang.", "El texto fue rechazado. Puede que sea demasiado largo.", "رُفض النص. ربما يكون طويلًا جدًا."],
  "error.wrong_code": ["That code opens no account.", "Dieser Code gehört zu keinem Konto.", "Ese código no abre ninguna cuenta.", "هذا الرمز لا يفتح أي حساب."],
  "error.signed_out": ["Your session has ended.", "Ihre Sitzung ist beendet.", "Tu sesión ha terminado.", "انتهت جلستك."],
  "error.not_found": ["This conversation was not found.", "Diese Unterhaltung wurde nicht gefunden.", "No se encontró esta conversación.", "لم يُعثر على هذه المحادثة."],
  "error.busy": ["Another question is still being answered.", "Eine andere Frage wird noch beantwortet.", "Aún se está respondiendo otra pregunta.", "ما زالت الإجابة عن سؤال آخر جارية."],
  "error.too_large": ["The question is too long.", "Die Frage ist zu lang.", "La pregunta es demasiado larga.", "السؤال طويل جدًا."],
  "error.rate_limited": ["There are too many requests.", "Es gibt zu viele Anfragen.", "Hay demasiadas solicitudes.", "هناك طلبات كثيرة جدًا."],
  "error.too_many_streams": ["Too many answers are open at once.", "Zu viele Antworten sind gleichzeitig geöffnet.", "Hay demasiadas respuestas abiertas a la vez.", "هناك إجابات كثيرة مفتوحة في وقت واحد."],
  "error.unauthorized": ["The platform refused this account's token.", "Die Plattform hat das Token dieses Kontos abgelehnt.", "La plataforma rechazó el token de esta cuenta.", "رفضت المنصة رمز هذا الحساب."],
  "error.unavailable": ["The assistant is unavailable.", "Der Assistent ist nicht erreichbar.", "El asistente no está disponible.", "المساعد غير متاح."],
  "error.offline": ["There is no connection.", "Keine Verbindung.", "No hay conexión.", "لا يوجد اتصال."],
  "error.unknown": ["Something went wrong.", "Etwas ist schiefgegangen.", "Algo salió mal.", "حدث خطأ ما."],
};

export const languageOf = (locale) => locale.split("-")[0];

/** Returns the browser's locale, with its region, for the given language or else for the first that the page has. */
export const preferredLocale = (language) =>
  navigator.languages.find((l) => (language ? languageOf(l) === language : languageOf(l) in languages)) ?? language ?? "en";

/** Returns the words for a key in the page's language, or undefined if there are none. */
export function t(key) {
  const column = Object.keys(languages).indexOf(languageOf(document.documentElement.lang));
  return words[key]?.[Math.max(column, 0)];
}

/** Fills in the elements whose data-text or data-label attribute names a row of words. */
export function translatePage(locale) {
  Object.assign(document.documentElement, { lang: locale, dir: languageOf(locale) === "ar" ? "rtl" : "ltr" });
  document.title = t("product");
  for (const node of document.querySelectorAll("[data-text]")) node.textContent = t(node.dataset.text);
  for (const node of document.querySelectorAll("[data-label]")) {
    node.ariaLabel = t(node.dataset.label);
    if (node.matches("button")) node.title = node.ariaLabel;
    if (node.matches("textarea")) node.placeholder = node.ariaLabel;
  }
}
